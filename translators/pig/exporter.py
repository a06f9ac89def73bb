"""A flow as a script, with an alias for each node.

The flow is first lowered, so that each relation is one of Pig's statements or a few. A Group that is called `totals`,
for example, becomes:

    totals_groups = GROUP trips BY rider;
    totals = FOREACH totals_groups GENERATE group AS rider, SUM(trips.seconds) AS total;
"""

from collections.abc import Iterable, Mapping, Sequence

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call, Name, Term, names_in
from flowkb.kb.xlm.conventions import FILE_PATH
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.roles import REPORTS
from flowkb.relational.algebra import Algebra, carried
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import all_of, call, cast
from flowkb.relational.expressions.typed import UNKNOWN, Column, column
from flowkb.relational.namespace import Namespace
from flowkb.relational.operators.groups import Distinct, Group, Window
from flowkb.relational.operators.joins import Join
from flowkb.relational.operators.projections import Filter, Project
from flowkb.relational.operators.sets import SetOperation
from flowkb.relational.operators.sorts import Limit, Sort
from flowkb.relational.operators.stores import DataStore, ListedRows, Scan, Sink
from flowkb.relational.operators.tokenize import Tokenize
from flowkb.relational.relation import Relation, in_order, is_hidden
from flowkb.relational.sql.fragments import Fragment
from flowkb.translators.context import Context
from flowkb.translators.flow_relations import refusal, refusing
from flowkb.translators.layouts import Layout
from flowkb.translators.lowering.lowerer import Lowerer
from flowkb.translators.lowering.plain_form import plain_flow
from flowkb.translators.originals import original
from flowkb.translators.pig import cells, corrections, files
from flowkb.translators.pig.names import PigNames
from flowkb.translators.pig.printer import LARGEST_INT, PigPrinter
from flowkb.translators.pig.syntax import ENGINE, quoted
from flowkb.translators.pig.type_rules import DOUBLE_AS_TEXT

_LANGUAGE = "PigLatin"
#: A list of so many characters has each item on a line of its own.
_LONG_LIST = 80


def write(flow: Flow, context: Context) -> str:
    """The script that does what a flow does."""
    kept = original(flow, context, ENGINE)
    if kept:
        return kept
    algebra = Algebra(context.dictionary, context.budget)
    ends, layouts = plain_flow(flow, context, algebra, _LANGUAGE)
    lowerer = Lowerer(algebra, matches_nulls=False, has_limit=True, engine=ENGINE)
    relations = in_order(lowerer.lowered(ends, lambda node, cause: refusal(flow, node, _LANGUAGE, cause)))
    writer = _PigScriptWriter(context, layouts, relations)
    for relation in relations:
        with refusing(flow, relation.origin.name, _LANGUAGE):
            writer.add(relation)
    title = " ".join((flow.metadata.name or "A flow").split())
    return f"-- {title}, written by flowkb.\n\n{writer.text()}"


class _PigScriptWriter:
    """`add` each of the lowered relations in turn, and then take the `text`."""

    def __init__(self, context: Context, layouts: Mapping[str, Layout], relations: Sequence[Relation]) -> None:
        self._context = context
        self._layouts = layouts
        self._printer = PigPrinter(context.dictionary, self._field_text)
        #: What stands before each field in the expression at hand: for an aggregate, its bag.
        self._field_prefix = ""
        self._lines: list[str] = []
        #: The %default of each parameter.
        self._defaults: dict[str, str] = {}
        #: The relations whose fields have the prefixes of a join.
        self._prefixed: set[Relation] = set()
        self._fields = _field_names(relations)
        self._alias_names = PigNames()
        # A node's last relation has the node's name.
        last_of_node = {relation.origin.name: relation for relation in relations if not isinstance(relation, Sink)}
        self._aliases = {relation: self._alias_names.new(node) for node, relation in last_of_node.items()}

    def text(self) -> str:
        heading = [f"%default {name} {quoted(value)}" for name, value in self._defaults.items()]
        if self._printer.has_times:
            heading.append("SET pig.datetime.default.tz 'UTC';")
        if heading:
            heading.append("")
        return "\n".join([*heading, *self._lines]) + "\n"

    def add(self, relation: Relation) -> None:
        """Write the statements for a relation whose inputs have been added."""
        if isinstance(relation, Sink):
            self._sink(relation)
            return
        operator = self._operator(relation)
        keeps_prefixes = isinstance(relation, Filter | Sort | Distinct) and relation.inputs[0] in self._prefixed
        if isinstance(relation, Join) or keeps_prefixes:
            self._prefixed.add(relation)
        if relation not in self._aliases:
            self._aliases[relation] = self._alias_names.new(f"{relation.origin.name}_{relation.operation.lower()}")
        if self._printer.prints_double:
            self._context.note(DOUBLE_AS_TEXT.format(relation.origin.name))
            self._printer.prints_double = False
        self._lines.append(f"{self._aliases[relation]} = {operator};")

    def _operator(self, relation: Relation) -> str:  # noqa: C901 (a case for each operator)
        """What follows the `=` in a relation's own statement. Any statements that lead to it are written now."""
        inputs = [self._aliases[rows] for rows in relation.inputs]
        match relation:
            case ListedRows():
                raise InputError("Pig has no way to write literal rows in a script.")
            case Scan():
                return self._load(relation)
            case Project():
                return self._generate(relation.inputs[0], {name: relation.value_of(name) for name in relation.columns})
            case Filter():
                return f"FILTER {inputs[0]} BY {self._value(all_of(relation.conditions), relation.columns).text}"
            case Distinct():
                return f"DISTINCT {self._keyed(relation.inputs[0], relation.columns, relation)}"
            case Limit():
                suffix = "L" if relation.limit > LARGEST_INT else ""
                return f"LIMIT {inputs[0]} {relation.limit}{suffix}"
            case Sort():
                return self._order(relation)
            case SetOperation():
                return "UNION " + ", ".join(self._unprefixed(rows, relation) for rows in relation.inputs)
            case Window():
                return self._rank(relation, inputs[0])
            case Tokenize():
                return self._tokenize(relation, inputs[0])
            case Join():
                return self._join(relation)
            case Group():
                return self._group(relation)
        raise InputError(f"that language has no {relation.operation}.")

    def _step(self, relation: Relation, purpose: str, operator: str) -> str:
        """Write a statement on the way to the relation's own, and return its alias."""
        alias = self._alias_names.new(f"{relation.origin.name}_{purpose}")
        self._lines.append(f"{alias} = {operator};")
        return alias

    def _value(self, term: Term, columns: Mapping[str, str], field_prefix: str = "") -> Fragment:
        self._field_prefix = field_prefix
        typed = self._printer.typer.typed(term, lambda leaf: column(leaf.name, columns[leaf.name]))
        return self._printer.print(typed)

    def _field_text(self, field: Column) -> str:
        return self._field_prefix + self._fields.of(field.name)

    def _named(self, value: str, name: str) -> str:
        return f"{value} AS {self._fields.of(name)}"

    def _items(self, values: Mapping[str, Term], columns: Mapping[str, str], names_all: bool = False) -> list[str]:
        """The items of a GENERATE. A field that keeps its name has no AS, unless it `names_all`."""
        items = []
        for name, term in values.items():
            value = self._printer.operand(self._value(term, columns)).text
            if value == "null":
                value = self._printer.constant(None, "string").text
            keeps_name = value == self._fields.of(name)
            items.append(value if keeps_name and not names_all else self._named(value, name))
        return items

    def _generate(self, rows: Relation, values: Mapping[str, Term]) -> str:
        return _foreach(self._aliases[rows], self._items(values, rows.columns, names_all=rows in self._prefixed))

    def _unprefixed(self, rows: Relation, user: Relation) -> str:
        """An alias for the rows, whose fields have no prefixes. `user` is the relation that needs it."""
        if rows not in self._prefixed:
            return self._aliases[rows]
        return self._step(user, "rows", self._generate(rows, carried(rows.columns)))

    def _keyed(
        self, rows: Relation, keys: Iterable[str], user: Relation, added: Mapping[str, Term] | None = None
    ) -> str:
        """An alias for the rows and any `added` columns, in which Pig takes equal keys for equal."""
        values = {key: corrections.comparable(key, rows.columns[key]) for key in keys}
        values = {**carried(rows.columns), **values, **(added or {})}
        if values == carried(rows.columns):
            return self._aliases[rows]
        return self._step(user, "keys", self._generate(rows, values))

    def _key(self, names: Sequence[str]) -> str:
        """One field, or several in brackets."""
        fields = ", ".join(map(self._fields.of, names))
        return fields if len(names) == 1 else f"({fields})"

    def _path(self, store: DataStore) -> str:
        return files.path_text(store.settings[FILE_PATH], self._context.given, self._defaults)

    def _load(self, scan: Scan) -> str:
        """A LOAD of all the file's columns, and if need be a FOREACH that picks and parses those of the scan."""
        layout = self._layouts.get(scan.origin.name)
        if layout is None:
            raise InputError("Pig has no built-in loader for a database table.")
        loader = files.loader(self._context.dictionary, layout)
        values = {}
        loaded_types = dict.fromkeys(layout.columns, "string")
        loaded_numbers = []
        for name, data_type in scan.columns.items():
            parsed = cells.parsed(name, data_type, layout, scan.settings)
            values[name] = parsed or Name(name)
            if parsed is None and data_type != UNKNOWN:
                loaded_types[name] = data_type
            if parsed is None and family_of(data_type) in NUMBERS:
                loaded_numbers.append(name)
        if loaded_numbers and not layout.is_all_seen:
            self._context.note(
                f"In {scan.origin.name}, Pig gives null for a cell of {listing(loaded_numbers, 'or')} that has a "
                f"thousands separator. If there are such cells, give --set {scan.origin.name}.decimal_mark=. or =,"
            )
        declarations = []
        for name, data_type in loaded_types.items():
            declarations.append(f"{self._fields.of(name)}:{self._printer.type_name(data_type)}")
        schema = _listed(declarations).removeprefix(" ")
        load = f"LOAD {self._path(scan)}\n    USING {loader}\n    AS ({schema})"
        if list(values.items()) == list(carried(loaded_types).items()):
            return load
        self._printer.rounds_text = False
        items = self._items(values, loaded_types)
        self._printer.rounds_text = True
        return _foreach(self._step(scan, "file", load), items)

    def _sink(self, sink: Sink) -> None:
        if sink.operation in REPORTS:
            raise InputError(f"that language has no {sink.operation}.")
        if sink.operation == "TableOutput":
            raise InputError("Pig has no built-in storer for a database table.")
        for name in sink.columns:
            if self._fields.of(name) != name:
                self._context.note(f"Pig does not allow the name {name!r}, so it is {self._fields.of(name)}.")
        if sink.operation == "FlowOutput":
            self._dump(sink)
        else:
            self._store(sink)

    def _dump(self, sink: Sink) -> None:
        dates = [name for name, data_type in sink.columns.items() if data_type == "date"]
        if dates:
            self._context.note(f"Pig has no dates, so it shows {listing(dates)} with the time of midnight.")
        alias = self._unprefixed(sink.inputs[0], sink)
        self._lines.append(f"DUMP {alias};")

    def _store(self, sink: Sink) -> None:
        """A STORE. Times are made text first, since Pig would write them in a notation of its own."""
        (rows,) = sink.inputs
        storer = files.storer(self._context.dictionary, sink.settings)
        times = {name: cast(name, "string") for name, data_type in sink.columns.items() if data_type in TIMES}
        if times:
            alias = self._step(sink, "text", self._generate(rows, carried(sink.columns) | times))
        else:
            alias = self._unprefixed(rows, sink)
        self._lines.append(f"STORE {alias} INTO {self._path(sink)}\n    USING {storer};")

    def _order(self, sort: Sort) -> str:
        # Which rows tie matters only where a further key follows.
        rows = self._keyed(sort.inputs[0], [key.column for key in sort.keys[:-1]], sort)
        keys = []
        for key in sort.keys:
            field = self._fields.of(key.column)
            keys.append(f"{field} DESC" if key.descending else field)
        return f"ORDER {rows} BY {', '.join(keys)}"

    def _rank(self, window: Window, rows: str) -> str:
        """A lowered Window only numbers the rows. RANK puts that number in the first place."""
        ranked = self._step(window, "ranked", f"RANK {rows}")
        items = [self._named("$0" if name in window.values else self._fields.of(name), name) for name in window.columns]
        return _foreach(ranked, items)

    def _tokenize(self, tokenize: Tokenize, rows: str) -> str:
        if tokenize.number:
            raise InputError("Pig does not number the pieces of a text.")
        whole = self._value(tokenize.whole, tokenize.inputs[0].columns)
        separator = self._printer.pattern(self._printer.constant(tokenize.separator, "string"))
        # Pig would keep a row for a null text, and xLM does not.
        not_null = self._step(tokenize, "known", f"FILTER {rows} BY {whole.bracketed} IS NOT NULL")
        pieces = self._printer.clause(tokenize.operation, whole, separator)
        items = []
        for name in tokenize.columns:
            field = self._fields.of(name)
            items.append(f"{pieces} AS {field}:chararray" if name == tokenize.piece else f"{field} AS {field}")
        return _foreach(not_null, items)

    def _join(self, join: Join) -> str:
        if not join.conditions:
            return "CROSS " + ", ".join(self._aliases[rows] for rows in join.inputs)
        left_key = []
        right_key = []
        for condition in join.conditions:
            for name in names_in(condition):
                if name in join.inputs[1].columns:
                    right_key.append(name)
                else:
                    left_key.append(name)
        left = self._keyed(join.inputs[0], left_key, join)
        right = self._keyed(join.inputs[1], right_key, join)
        outer = "" if join.kind == "inner" else f" {join.kind.upper()} OUTER"
        return f"JOIN {left} BY {self._key(left_key)}{outer}, {right} BY {self._key(right_key)}"

    def _group(self, group: Group) -> str:
        """A GROUP, and a FOREACH that aggregates its bags."""
        keys = group.keys
        aggregates, added = _for_pig(group)
        rows = self._keyed(group.inputs[0], keys, group, added)
        columns = dict(group.inputs[0].columns)
        for name, term in added.items():
            columns[name] = self._value(term, columns).data_type
        items = []
        if keys:
            groups = self._step(group, "groups", f"GROUP {rows} BY {self._key(keys)}")
            key_item = "group" if len(keys) == 1 else "FLATTEN(group)"
            items.append(f"{key_item} AS {self._key(keys)}")
        else:
            groups = self._step(group, "groups", f"COGROUP {rows} ALL, {self._one_row(group)} ALL")
        self._printer.bag = rows
        nested = []
        for name, aggregate in aggregates.items():
            bag = rows
            if isinstance(aggregate, Call) and aggregate.function == "COUNT_DISTINCT":
                bag = self._alias_names.new("different")
                aggregate = call("COUNT", *aggregate.arguments)
                nested.append(f"    {bag} = DISTINCT {rows}.{self._key(names_in(aggregate))};\n")
            value = self._value(aggregate, columns, field_prefix=f"{bag}.")
            items.append(self._named(value.text, name))
        if nested:
            return f"FOREACH {groups} {{\n{''.join(nested)}    GENERATE{_listed(items)};\n}}"
        return _foreach(groups, items)

    def _one_row(self, group: Group) -> str:
        """The alias of a relation that has one row: a line of a file that the group reads, even its header.

        GROUP ALL gives no row for no rows, where xLM gives one. A COGROUP with this always gives one.
        """
        scans = [relation for relation in in_order([group]) if isinstance(relation, Scan)]
        with_header = [scan for scan in scans if self._layouts[scan.origin.name].has_header]
        source = (with_header or scans)[0]
        if not with_header:
            self._context.note(f"If the file of {source.origin.name} is empty, {group.origin.name} has no row in Pig.")
        loader = files.line_loader(self._context.dictionary)
        lines = self._step(group, "lines", f"LOAD {self._path(source)} USING {loader} AS (line:chararray)")
        return self._step(group, "always", f"LIMIT {lines} 1")


def _for_pig(group: Group) -> tuple[dict[str, Term], dict[str, Term]]:
    """The group's aggregates as Pig must take them, and the columns that have to be added to its input for that."""
    columns = group.inputs[0].columns
    taken = Namespace([*columns, *group.columns])
    aggregates = dict(group.values)
    added = {}
    for name, aggregate in group.values.items():
        if not isinstance(aggregate, Call) or len(aggregate.arguments) != 1:
            continue
        (argument,) = names_in(aggregate)
        value = corrections.aggregated_value(aggregate, columns[argument])
        if value != Name(argument):
            stand_in = taken.new(f"{argument}_value")
            added[stand_in] = value
            aggregates[name] = call(aggregate.function, Name(stand_in))
            if group.columns[name] == "boolean":
                aggregates[name] = cast(aggregates[name], "boolean")
    return aggregates, added


def _field_names(relations: Sequence[Relation]) -> PigNames:
    """Pig's names for the columns. One that is shown or stored has the first choice, and a hidden one the last."""
    names = PigNames()
    for relation in reversed(relations):
        for name in relation.columns:
            if not is_hidden(name):
                names.of(name)
    return names


def _foreach(alias: str, items: Sequence[str]) -> str:
    return f"FOREACH {alias} GENERATE{_listed(items)}"


def _listed(items: Sequence[str]) -> str:
    """The items with commas between: after a space if they are short, and else each on a line of its own."""
    if sum(len(item) + len(", ") for item in items) < _LONG_LIST:
        return " " + ", ".join(items)
    return "\n    " + ",\n    ".join(items)
