"""A script as a flow. Each STORE writes a file, and each DUMP shows rows.

A statement that a flow cannot say becomes an engine-specific node, and reading goes on. If such a node does not declare
its fields and a later statement uses one, the node is given that field, and the script is read again from its start.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.xlm.model import Flow
from flowkb.relational.algebra import Algebra
from flowkb.relational.limits import (
    LARGEST_SCRIPT,
    LARGEST_TRANSLATION,
    MOST_STEPS,
    Budget,
    LimitError,
    check_count,
    on_line,
)
from flowkb.relational.namespace import Namespace
from flowkb.relational.operators.stores import Sink
from flowkb.relational.relation import Origin, Relation, in_order, is_hidden
from flowkb.relational.to_xlm import to_flow
from flowkb.translators.context import Context
from flowkb.translators.originals import keeping
from flowkb.translators.pig import operators, storage
from flowkb.translators.pig.fields import AliasedTable, PigTable, materialized
from flowkb.translators.pig.foreign import (
    FieldLearntError,
    KnownField,
    LearntFields,
    PartlyKnownError,
    declared_fields,
    foreign_table,
    known_fields,
    reason_for,
    relations_behind,
)
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.parameters import PigPreprocessor
from flowkb.translators.pig.paths import path_of
from flowkb.translators.pig.syntax import (
    ENGINE,
    ParseNode,
    PigStatement,
    UnknownConstructError,
    children_of,
    fault,
    parse,
    statements,
)

#: The commands that change no rows.
_SILENT = ("set", "register", "describe", "explain", "illustrate", "aliases", "history", "clear", "help")
#: The definition of a macro, or of a command for STREAM.
_DEFINITION = re.compile(r"define\s+\w+\s*(?:`|\([^)]*\)\s*returns\b)", re.IGNORECASE)
#: The operators that give the fields that they take.
_KEEPING_FIELDS = ("filter", "order", "limit", "distinct", "sample")
#: The budget for all readings of one script together.
_REREADING = 5 * LARGEST_TRANSLATION
#: What a script calls the last alias that it defined.
_PREVIOUS = "@"


class _PreprocessedStatement(NamedTuple):
    #: With its parameters filled in.
    statement: PigStatement
    #: Its text as it was written, which an engine-specific node keeps.
    written: str


def read(text: str, context: Context) -> Flow:
    """The flow that does what a script does."""
    script = list(_preprocessed(text, context))
    size = sum(len(statement.text) for statement, _ in script)
    check_count(size, LARGEST_SCRIPT, "characters once its parameters are filled in")
    learnt = LearntFields()
    parse_once = cache(parse)
    spent = 0
    while spent < _REREADING:
        budget = Budget()
        reader = _PigScriptReader(context, budget, learnt, parse_once)
        try:
            for statement, written in script:
                with on_line(statement.line):
                    reader.add(statement, written)
            ends = reader.ends()
        except FieldLearntError:
            spent += budget.spent
            continue
        flow = to_flow(context.name, ends, lambda column: not is_hidden(column))
        return keeping(flow, context, ENGINE, text)
    raise LimitError("this uses too many fields that engine-specific nodes do not declare. Give those nodes an AS.")


def _preprocessed(text: str, context: Context) -> Iterator[_PreprocessedStatement]:
    """Each statement that matters, up to a QUIT."""
    preprocessor = PigPreprocessor(context)
    for number, statement in enumerate(statements(text), 1):
        if statement.command == "quit":
            return
        with on_line(statement.line):
            check_count(number, MOST_STEPS, "statements")
            if statement.command.startswith("%"):
                preprocessor.declare(statement)
                continue
            # A parameter is the script's even if only a command that changes no rows has it.
            applied = preprocessor.applied(statement)
            if statement.command not in _SILENT:
                yield _PreprocessedStatement(applied, statement.text)


class _PigScriptReader:
    """One reading of a script: `add` each statement in turn, and then take the `ends`."""

    def __init__(
        self, context: Context, budget: Budget, learnt: LearntFields, parse: Callable[[PigStatement], ParseNode]
    ) -> None:
        self._context = context
        self._algebra = Algebra(context.dictionary, budget)
        self._scope = ScriptScope(context, self._algebra)
        self._learnt = learnt
        self._parse = parse
        self._node_names = Namespace()
        self._ends: list[Relation] = []
        #: By path: what has been stored there, and the last Sink that writes it.
        self._stored: dict[str, storage.StoredTable] = {}
        self._sinks: dict[str, Relation] = {}
        self._last_alias = ""
        #: The text and the line of the statement that is being read.
        self._written = ""
        self._line = 1
        self._has_output = False
        #: After a RUN of another script, any alias may be defined.
        self._has_run_script = False

    def add(self, statement: PigStatement, written: str) -> None:
        self._written = written
        self._line = statement.line
        self._algebra.budget.spend(len(statement.text))
        if statement.command:
            self._command(statement)
            return
        if _DEFINITION.match(statement.text):
            return
        node = self._parse(statement)
        readers = {
            "assignment": self._assignment,
            "store": self._store,
            "split": self._split,
            "define": self._define,
            "check": self._assert,
            "macro": self._macro,
        }
        readers[node.data](node)

    def ends(self) -> list[Relation]:
        """The relations that the flow ends in."""
        if not self._has_output and self._last_alias:
            self._context.note(f"The script has no STORE and no DUMP, so the flow shows {self._last_alias}.")
            self._dump(self._last_alias)
        if not self._ends:
            raise InputError("this script loads no rows.")
        used = set(in_order(self._ends))
        unused = [alias for alias, table in self._scope.aliases.items() if used.isdisjoint(relations_behind(table))]
        if unused:
            self._context.note(f"No STORE or DUMP needs {listing(unused)}, which the flow leaves out.")
        return self._ends

    def _begin_node(self, name: str) -> None:
        """The relations that are made from now on are named for this."""
        self._algebra.origin = Origin(self._node_names.new(name), self._line)

    def _command(self, statement: PigStatement) -> None:
        command = statement.command
        if command == "dump":
            alias = self._last_alias if statement.rest in ("", _PREVIOUS) else statement.rest.strip("() ")
            if alias not in self._scope.aliases and not self._has_run_script:
                raise statement.fault(self._undefined(alias))
            self._dump(alias)
        elif command in ("exec", "run", "cd") and statement.rest:
            if command == "run":
                self._has_run_script = True
            effect = "changes the folder that paths start from" if command == "cd" else "runs another script"
            self._begin_node(command)
            self._ends.append(self._foreign(UnknownConstructError(command, f"It {effect}."), [], []).rows)
        elif command != "exec":
            self._context.note(f"Line {statement.line}, {statement.text}, is not part of the flow.")

    def _dump(self, alias: str) -> None:
        table = self._table(alias)
        self._begin_node(f"dump_{alias}")
        self._has_output = True
        try:
            end = storage.sink(self._scope, table, {})
        except (UnknownConstructError, InputError) as error:
            end = self._foreign_over(table, reason_for(error, "DUMP")).rows
        self._ends.append(end)

    def _store(self, node: ParseNode) -> None:
        alias, table = self._sources(node)[0]
        _, path_token, using = node.children[:3]
        path = path_of(path_token)
        self._begin_node(f"store_{alias}".rstrip("_"))
        self._has_output = True
        settings = {}
        try:
            settings = storage.settings_of(self._scope, using, is_input=False)
            end = storage.sink(self._scope, table, {"file_path": path, **settings})
        except (UnknownConstructError, InputError) as error:
            table = replace(self._foreign_over(table, reason_for(error, "STORE")), is_vague=True)
            end = table.rows
        # Pig only stores to a path again once that has been removed.
        path = posixpath.normpath(path)
        overwritten = self._sinks.get(path)
        self._ends = [earlier for earlier in self._ends if earlier is not overwritten]
        self._ends.append(end)
        self._stored[path] = storage.StoredTable(settings, table)
        if isinstance(end, Sink):
            self._sinks[path] = end

    def _define(self, node: ParseNode) -> None:
        name, function = node.children
        self._scope.defined[str(name)] = function

    def _assert(self, node: ParseNode) -> None:
        alias, table = self._sources(node)[0]
        self._begin_node(f"assert_{alias}")
        cause = UnknownConstructError("ASSERT", "It stops the script if a row fails a condition.")
        self._ends.append(self._foreign_over(table, cause).rows)

    def _macro(self, node: ParseNode) -> None:
        """A macro whose result has no alias is called for what it stores."""
        self._begin_node(str(node.children[0]))
        self._has_output = True
        self._ends.append(self._operation(node).rows)

    def _assignment(self, node: ParseNode) -> None:
        aliases = [str(alias) for alias in node.children[0].children]
        self._begin_node(aliases[0])
        table = self._operation(node.children[1])
        for alias in aliases:
            self._name(table, alias)

    def _split(self, node: ParseNode) -> None:
        alias, table = self._sources(node)[0]
        branches = node.children[1:]
        self._begin_node(f"split_{alias}")
        try:
            tables = operators.split(self._scope, table, branches)
        except (UnknownConstructError, InputError) as error:
            tables = [self._foreign_over(table, reason_for(error, "SPLIT"))] * len(branches)
        for branch, branch_table in zip(branches, tables, strict=True):
            branch_alias = str(branch.children[0])
            self._begin_node(branch_alias)
            self._name(materialized(self._algebra, branch_table), branch_alias)

    def _name(self, table: PigTable, alias: str) -> None:
        self._scope.aliases[alias] = table
        self._last_alias = alias

    def _operation(self, node: ParseNode) -> PigTable:
        """The table that an operator gives, from an engine-specific node if a flow cannot say it."""
        sources = self._sources(node)
        inputs = [source.table for source in sources]
        try:
            return self._translated(node, sources)
        except PartlyKnownError as error:
            return self._foreign(error, inputs + self._mentioned(node), error.fields)
        except (UnknownConstructError, InputError) as error:
            cause = reason_for(error, node.data.upper())
        if node.data == "load":
            inputs = [stored.table for stored in storage.stored_at(path_of(node.children[0]), self._stored)]
        return self._foreign(cause, inputs + self._mentioned(node), self._fields_given(node, sources))

    def _translated(self, node: ParseNode, sources: Sequence[AliasedTable]) -> PigTable:
        if node.data == "load":
            return storage.load(self._scope, node, self._stored)
        if node.data == "copy":
            return self._table(node.children[0])
        return operators.applied(self._scope, sources, node)

    def _fields_given(self, node: ParseNode, sources: Sequence[AliasedTable]) -> Sequence[KnownField | None]:
        """What is known of the fields of an operator that a flow cannot say."""
        # The AS of a MAPREDUCE is in its LOAD.
        loads = children_of(node, "load")
        schemas = children_of(loads[0] if loads else node, "schema")
        if schemas:
            return declared_fields(self._scope, schemas[0])
        if node.data in _KEEPING_FIELDS:
            return self._fields_of(sources[0].table)
        fields: list[KnownField | None] = []
        if node.data in ("join", "cross"):
            for alias, table in sources:
                for field in self._fields_of(table):
                    fields.append(field._replace(name=f"{alias}::{field.name}") if field and field.name else field)
        return fields

    def _sources(self, node: ParseNode) -> list[AliasedTable]:
        """The inputs of a statement. One that is a statement in brackets is read now."""
        source_nodes = children_of(node, "source")
        for rule in ("sources", "grouped", "joined"):
            for clause in children_of(node, rule):
                source_nodes += children_of(clause, "source")
        sources = []
        for source_node in source_nodes:
            source = source_node.children[0]
            if isinstance(source, str):
                sources.append(AliasedTable(self._alias(source), self._table(source)))
            else:
                sources.append(AliasedTable("", self._operation(source)))
        return sources

    def _mentioned(self, node: ParseNode) -> list[PigTable]:
        """The relations that a macro is given, or that are used as one value."""
        aliases = self._scope.aliases
        is_macro = node.data == "macro"
        # In `a.b`, an `a` that is also a field's name is taken for that field, which is a bag.
        field_names: set[str] = set()
        if not is_macro:
            for table in aliases.values():
                field_names.update(field.plain_name for field in table.fields)
        tables = []
        for holder in node.find_data("arguments" if is_macro else "projection"):
            for column in children_of(holder, "column"):
                name = str(column.children[0])
                if name in aliases and name not in field_names:
                    tables.append(aliases[name])
        return tables

    def _alias(self, token: ParseNode) -> str:
        return self._last_alias if token == _PREVIOUS else str(token)

    def _table(self, token: ParseNode) -> PigTable:
        """The table that an alias stands for."""
        alias = self._alias(token)
        if alias in self._scope.aliases:
            return self._scope.aliases[alias]
        if not self._has_run_script:
            raise fault(token, self._undefined(alias))
        origin = self._algebra.origin
        self._begin_node(alias)
        self._scope.aliases[alias] = self._foreign(UnknownConstructError("run", "Another script defines it."), [], [])
        self._algebra.origin = origin
        return self._scope.aliases[alias]

    def _undefined(self, alias: str) -> str:
        return f"no alias {alias!r} is defined before this.{did_you_mean(near_spellings(alias, self._scope.aliases))}"

    def _fields_of(self, table: PigTable) -> list[KnownField | None]:
        fields = known_fields(RowFrame(self._scope, table), table.fields)
        if table.is_vague:
            fields.append(None)
        return fields

    def _foreign_over(self, table: PigTable, cause: UnknownConstructError) -> PigTable:
        """An engine-specific node that gives the fields that it takes."""
        return self._foreign(cause, [table], self._fields_of(table))

    def _foreign(
        self, cause: UnknownConstructError, inputs: Sequence[PigTable], fields: Sequence[KnownField | None]
    ) -> PigTable:
        """An engine-specific node for the statement that is being read."""
        self._learnt.learn_from(cause)
        has_unknown_fields = not fields or None in fields
        if has_unknown_fields and not any(table.is_vague for table in inputs):
            learnt_names = self._learnt.by_node.setdefault(self._algebra.origin.name, [])
            fields = [*fields, *map(KnownField, learnt_names), None]
        return foreign_table(self._scope, cause, self._written, inputs, fields)
