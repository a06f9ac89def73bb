"""A flow as the steps of a program.

Each node is read as relations, and each relation becomes a step: a Scan a `ReadStep`, a PE's function a `CallStep`,
a Sink a `WriteStep` or a `ShowStep`, and any other operator its SQL. Steps are grouped in *parts*, each of which runs
on one engine (`parts.py`). What an engine cannot do is refused here, by the node's name.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from flowkb.engines.compiler import parts
from flowkb.engines.compiler.pushdown import TableProbe, pushed_nodes
from flowkb.engines.compiler.sites import RunSite, sites_of
from flowkb.engines.registry import DEFAULT, ENGINES
from flowkb.engines.runtime.steps import (
    STANDARD_CODE,
    CallStep,
    CheckStep,
    FailStep,
    GateStep,
    JoinStep,
    KeepStep,
    LogStep,
    NoteStep,
    Otherwise,
    ProgramPart,
    ProgramStep,
    QueryStep,
    ReadStep,
    ShowStep,
    WriteStep,
)
from flowkb.kb.catalogue.model import PE, Catalogue
from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.roles import GATES
from flowkb.kb.xlm.structure import Structure
from flowkb.relational.declarations import INPUT_PATH
from flowkb.relational.from_xlm import FlowReader, NodeRelations
from flowkb.relational.operators.connectors import outcome_of
from flowkb.relational.operators.joins import Join
from flowkb.relational.operators.pe_calls import PECall
from flowkb.relational.operators.sets import Vote
from flowkb.relational.operators.stores import FileList, Scan, Sink
from flowkb.relational.relation import Relation
from flowkb.relational.sql.dialects import dialect_of
from flowkb.relational.sql.named_queries import NamedQueries
from flowkb.relational.sql.query_writer import Query


class CompileTarget(NamedTuple):
    """What a flow is compiled for."""

    #: With none, each node runs on its own.
    engine: str | None
    catalogue: Catalogue
    #: It gives the folder that a PE's code is looked for in, as the program has it.
    folder_of: Callable[[PE], str | None]
    #: The value of each `:name`.
    given: Mapping[str, str]
    is_previewed: bool = False
    #: With one, PostgreSQL gets the work on its own tables, unless the flow says where to run.
    probe: TableProbe | None = None


def compile_flow(flow: Flow, target: CompileTarget) -> dict[ProgramPart, list[ProgramStep]]:
    """The steps that lead to the flow's sinks, by part, in the order in which they run.

    A flow with no sink shows the rows of its last node.
    """

    def refusal(place: int, engine: str | None, cause: str) -> InputError:
        node = flow.nodes[place]
        return InputError(f"node {node.name!r} cannot run on {engine or DEFAULT}: {cause}", flow.file, node.line)

    reader = FlowReader(flow, target.catalogue, target.given, target.is_previewed)
    for place, cause in reader.obstacles(is_one_pass=_is_streamed(target)):
        raise refusal(place, target.engine, cause)
    compiler = _Compiler(reader, target)
    for place in reader.needed:
        try:
            compiler.add_node(place)
        except InputError as error:
            raise refusal(place, compiler.part_of[place].engine, error.message) from None
    return {part: steps for part, steps in compiler.steps.items() if steps}


def _is_streamed(target: CompileTarget) -> bool:
    """Whether the whole flow is one stream. That has no parts, and so no gates and no recovery points."""
    return target.engine is not None and ENGINES[target.engine].is_streaming


def _parts_of(reader: FlowReader, target: CompileTarget) -> dict[int, ProgramPart]:
    structure = reader.structure
    sites = sites_of(structure, reader.needed, target.engine, reader.dictionary)
    part_of = parts.divide(structure, sites)
    if not target.probe or not _leaves_sites_open(structure, set(part_of.values())):
        return part_of
    # A reader gives each relation only once.
    unread = FlowReader(structure.flow, target.catalogue, target.given, target.is_previewed)
    for place, connection in pushed_nodes(unread, target.probe, target.is_previewed).items():
        sites[place] = RunSite(conventions.IN_DATABASE, connection)
    return parts.divide(structure, sites)


def _leaves_sites_open(structure: Structure, planned: set[ProgramPart]) -> bool:
    """Whether the flow is one part on the default engine, and has not been placed there, which gives it subflows.

    Of several parts, an earlier one may make the table, or act before the database has had its turn.
    """
    is_placed = any(node.engine == DEFAULT and parts.subflow_of(structure, node) for node in structure.flow.nodes)
    return [part.engine for part in planned] == [DEFAULT] and not is_placed


class _Compiler:
    def __init__(self, reader: FlowReader, target: CompileTarget) -> None:
        self._reader = reader
        self._target = target
        self._queries = NamedQueries(reader.dictionary)
        self._streams = _streamed_sources(reader)
        self._transformation_of = parts.transformation_of(reader.structure)
        if target.engine and _is_streamed(target):
            self.part_of = dict.fromkeys(reader.needed, ProgramPart(name="", engine=target.engine))
        else:
            self.part_of = _parts_of(reader, target)
        self.steps: dict[ProgramPart, list[ProgramStep]] = {part: [] for part in self.part_of.values()}

    def add_node(self, place: int) -> None:
        self._refuse_unless_engine_has_it(place)
        read = self._reader.read(place)
        reported = _reported(read)
        for relation in read.relations:
            # Rows are narrowed where they are made, before they move to another part.
            self._add_relation(relation, self._reader.structure.places[relation.origin.name], relation is reported)
        if isinstance(read.result, Vote):
            self._add_vote_checks(read.result, place)
        if read.result:
            self._add_key_checks(read.result, place)
        if read.shown:
            self._add_result(read.shown, place)
        if _is_streamed(self._target):
            return
        if self._reader.nodes[place].optype in GATES:
            self._add_gate(place)
        elif self._reader.nodes[place].optype == "Checkpoint" and read.result:
            self._add_recovery_point(read.result, place)

    def _refuse_unless_engine_has_it(self, place: int) -> None:
        operation = self._reader.operation(place)
        # A gate is run between the parts. A PE may turn out to be only expressions.
        if operation.name not in (*GATES, conventions.USER_DEFINED) and not self._engine_has(place):
            raise InputError(f"that engine has no {operation.name}.")

    def _engine_has(self, place: int) -> bool:
        return bool(self._reader.dictionary.mappings(self.part_of[place].engine, self._reader.operation(place)))

    def _add_relation(self, relation: Relation, place: int, is_reported: bool = False) -> str:
        """Add the relation's steps to the part of the node at this place, and give the name of its rows.

        If it `is_reported`, a run counts the rows of its first step as the node's.
        """
        first, *others = self._steps_for(relation, place)
        if is_reported:
            first = replace(first, node=self._reader.nodes[place].name)
        self._add(place, first, *others)
        return self._queries.names[relation]

    def _steps_for(self, relation: Relation, place: int) -> list[ProgramStep]:
        if isinstance(relation, Scan):
            return [self._read_step(relation, place)]
        if isinstance(relation, FileList):
            return [self._listing_step(relation)]
        if isinstance(relation, PECall):
            return [self._call_step(relation, place)]
        if isinstance(relation, Sink):
            return [self._sink_step(relation)]
        queries = self._queries.write(relation, dialect_of(self.part_of[place].engine))
        return [_sql_step(query, relation) for query in queries]

    def _read_step(self, scan: Scan, place: int) -> ReadStep:
        is_stream = place in self._streams and ENGINES[self.part_of[place].engine].is_streaming
        name = self._queries.name_rows(scan)
        return ReadStep(name=name, node=None, columns=scan.columns, settings=scan.settings, stream=is_stream)

    def _listing_step(self, listed: FileList) -> CallStep:
        return CallStep(
            name=self._queries.name_rows(listed),
            node=None,
            columns=listed.columns,
            code=f"{STANDARD_CODE}list_files",
            results={name: name for name in listed.columns},
            options={
                "path": (INPUT_PATH, listed.settings[conventions.FILE_PATH]),
                "subfolders": ("boolean", listed.settings.get("subfolders", "false")),
            },
        )

    def _call_step(self, call: PECall, place: int) -> CallStep:
        if not self._engine_has(place):
            raise InputError("that engine cannot run Python.")
        return CallStep(
            name=self._queries.name_rows(call),
            node=None,
            inputs=self._input_names(call),
            columns=call.columns,
            code=call.pe.native_code or "",
            folder=self._target.folder_of(call.pe),
            form=call.form,
            arguments=call.arguments,
            results=call.results,
            options=call.options,
            one_row_at_most=call.one_row_at_most,
        )

    def _sink_step(self, sink: Sink) -> ProgramStep:
        name, inputs = self._queries.name_rows(sink), self._input_names(sink)
        if sink.operation == "FlowOutput":
            return ShowStep(name=name, node=None, inputs=inputs)
        message = sink.settings.get("message", "")
        if sink.operation == "Abort":
            cause = f"{sink.origin.name} stopped the run"
            return FailStep(name=name, node=None, inputs=inputs, text=f"{cause}: {message}" if message else f"{cause}.")
        if sink.operation == "Log":
            text = f"{sink.origin.name}: {message}".rstrip()
            is_verbose = sink.settings.get("verbose", "").lower() == "true"
            return LogStep(name=name, node=None, inputs=inputs, text=text, verbose=is_verbose)
        return WriteStep(name=name, node=None, inputs=inputs, settings=sink.settings)

    def _add_result(self, shown: list[Relation], place: int) -> None:
        """Add the steps that show the rows of a flow with no sink."""
        *on_the_way, sink = shown
        for relation in on_the_way:
            self._add_relation(relation, place)
        name, inputs = self._queries.name_rows(sink), self._input_names(sink)
        self._add(place, ShowStep(name=name, node=None, inputs=inputs, sort=_has_unsorted_totals(self._reader)))

    def _add_vote_checks(self, vote: Vote, place: int) -> None:
        """Add the steps that fail the run if there is no majority, and that count the rows which were outvoted."""
        voter = vote.origin.name
        deadlock = self._add_relation(vote.deadlock(), place)
        cause = f"{voter} has no majority: too few of its inputs agree on their rows."
        self._add(place, FailStep(name=self._queries.new_name("fail"), node=None, inputs=(deadlock,), text=cause))
        outvoted = self._add_relation(vote.outvoted(), place)
        remark = f"had too few votes at {voter} to be kept."
        self._add(place, NoteStep(name=self._queries.new_name("note"), node=None, inputs=(outvoted,), text=remark))

    def _add_key_checks(self, result: Relation, place: int) -> None:
        is_sink = self._reader.roles.is_sink(self._reader.nodes[place])
        rows = self._queries.names[result.inputs[0] if is_sink else result]
        for key in result.unique_keys:
            name = self._queries.new_name(f"{result.origin.name} key")
            self._add(place, CheckStep(name=name, node=None, inputs=(rows,), key=key))

    def _add_gate(self, place: int) -> None:
        node, test = self._reader.nodes[place], self._reader.read_gate_test(place)
        otherwise: Otherwise = "skip"
        if node.optype == "BlockingConnector":
            otherwise = "wait" if test and test.reads_clock else "fail"
        entering = [link for link in self._reader.structure.entering[place] if link.enabled]
        transformations = dict.fromkeys(self._transformation_of[link.source] for link in entering)
        gate = GateStep(
            name=parts.gate_name(place),
            node=None,
            inputs=(self._add_relation(test, place),) if test else (),
            connector=node.name,
            after=tuple(filter(None, transformations)),
            outcome=outcome_of(node),
            otherwise=otherwise,
        )
        self._add(place, gate)

    def _add_recovery_point(self, rows: Relation, place: int) -> None:
        node, inputs = self._reader.nodes[place], (self._queries.names[rows],)
        self._add(place, KeepStep(name=self._queries.new_name(f"{node.name} kept"), node=None, inputs=inputs))
        path = conventions.settings(node).get(conventions.FILE_PATH)
        if path and not self._target.is_previewed:
            name = self._queries.new_name(f"{node.name} file")
            self._add(place, WriteStep(name=name, node=None, inputs=inputs, settings={conventions.FILE_PATH: path}))

    def _input_names(self, relation: Relation) -> tuple[str, ...]:
        return tuple(self._queries.names[rows] for rows in relation.inputs)

    def _add(self, place: int, *steps: ProgramStep) -> None:
        self.steps[self.part_of[place]] += steps


def _sql_step(query: Query, relation: Relation) -> ProgramStep:
    if query.join is None:
        return QueryStep(
            name=query.name,
            node=None,
            inputs=query.inputs,
            columns=query.columns,
            sql=query.sql,
            parameters=query.parameters,
            holistic=query.is_holistic,
        )
    assert isinstance(relation, Join)
    window = relation.window
    return JoinStep(
        name=query.name,
        node=None,
        inputs=query.inputs,
        columns=query.columns,
        kind=query.join.kind,
        on=query.join.on,
        select=query.join.select,
        parameters=query.parameters,
        event_times=window.event_times if window else None,
        lateness=window.lateness if window else 0,
    )


def _reported(read: NodeRelations) -> Relation | None:
    """The relation whose rows a run reports as the node's: its Scan if it has one, and else its last."""
    for relation in read.relations:
        if isinstance(relation, Scan):
            return relation
    return read.result


def _streamed_sources(reader: FlowReader) -> set[int]:
    """The sources that a streaming run follows: those that say they are streams, or else the first."""
    sources = [place for place in reader.active if not reader.structure.feeders(place)]
    streams = set()
    for place in sources:
        node = reader.nodes[place]
        pe = reader.roles.pe(node)
        if (pe and pe.stream) or conventions.settings(node).get(conventions.STREAM) == "true":
            streams.add(place)
    return streams or set(sorted(sources)[:1])


def _has_unsorted_totals(reader: FlowReader) -> bool:
    """Whether the flow answers a question with totals or distinct rows, and says no order. Those are printed sorted."""
    is_planned = any(stated.ptype == conventions.GOAL for stated in reader.structure.flow.properties)
    optypes = {node.optype for node in reader.nodes}
    has_groups = not optypes.isdisjoint(("Grouper", "Distinct"))
    return is_planned and has_groups and optypes.isdisjoint(("Sort", "TopK"))
