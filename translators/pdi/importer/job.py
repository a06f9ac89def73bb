"""A job as one flow: a subflow for each of its transformations, and a connector for each hop (section 6.2)."""

import os
from dataclasses import replace
from pathlib import Path

from flowkb.connectors.environment import Environment
from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import FlowkbError, InputError, listing
from flowkb.kb.files import read_file, shown
from flowkb.kb.sources.text import decode
from flowkb.kb.unique_names import free_name
from flowkb.kb.xlm import conventions, param_writer
from flowkb.kb.xlm.model import VERSION, Edge, Flow, Info, Metadata, Node, Schema
from flowkb.relational.expressions.terms import formula, text
from flowkb.relational.limits import LARGEST_PDI_FILE, LARGEST_PDI_JOB, check_count, on_line
from flowkb.translators.context import Context
from flowkb.translators.originals import foreign_nodes, keeping
from flowkb.translators.pdi.elements import PdiElement, document
from flowkb.translators.pdi.importer.job_graph import is_marker, job_graph
from flowkb.translators.pdi.importer.job_hazards import JobHop, first_race
from flowkb.translators.pdi.importer.transformation import flow_of, scrubbed_root
from flowkb.translators.pdi.subflows import (
    CONTROL_INFO,
    JOB_INFO,
    as_checkpoint,
    as_subflow,
    control_digest,
    job_defaults,
)
from flowkb.translators.pdi.variables import PdiVariables
from flowkb.translators.pdi.vocabulary import ENGINE, ROWS_FROM_RESULT, ROWS_TO_RESULT

#: The schema of an edge that carries only control.
_NO_COLUMNS = Schema("1")


class _NotAFlowError(Exception):
    """The entry can only be kept as it is. The error's text says why."""


def read(text: str, context: Context) -> Flow:
    root = scrubbed_root(text, context.file, context, "job")
    entries, order, hops = job_graph(root)
    numbers = {name: number for number, name in enumerate(entries, 1)}
    job = _JobFlow(context, root)
    for name in order:
        with on_line(entries[name].tag.line):
            job.add(name, numbers[name], entries[name], [hop for hop in hops if hop.target == name])
    if not job.nodes:
        raise InputError("this job starts nothing.", None, root.tag.line)
    if race := first_race(job.parts, hops):
        raise InputError(
            f"{race.first!r} and {race.second!r} both use {race.store}, which one of them writes, "
            "and a flow runs them in any order. Put a hop from one to the other.",
            None,
            entries[race.second].tag.line,
        )
    for name, entry in entries.items():
        if name not in order and not is_marker(entry):
            context.note(f"No enabled hop leads from the start to {name!r}, so it is kept only for rebuilding the job.")

    metadata = Metadata(root.text("name").strip() or context.name, version=VERSION)
    flow = Flow(metadata, tuple(job.edges), tuple(job.nodes))
    info = (Info(JOB_INFO, document(root.tag)), Info(CONTROL_INFO, control_digest(flow)), *job.info)
    return replace(flow, metadata=replace(metadata, info=info))


class _JobFlow:
    """The flow of a job, while its entries are added in order."""

    def __init__(self, context: Context, root: PdiElement) -> None:
        self._context = context
        self._defaults = job_defaults(root)
        self._bytes_read = 0
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self.info: list[Info] = []
        #: The subflow of each entry.
        self.parts: dict[str, Flow] = {}

    def add(self, name: str, number: int, entry: PdiElement, arriving: list[JobHop]) -> None:
        try:
            part = as_subflow(self._transformation(entry), name, number)
        except _NotAFlowError as error:
            part = self._foreign(name, entry, str(error))
        self.parts[name] = part
        self.nodes += [replace(node, line=entry.tag.line) for node in part.nodes]
        self.edges += part.edges
        self.info += part.metadata.info
        for hop in arriving:
            self._connect(hop, entry)
        for node in self.nodes:
            # One that a connector brings rows to is a checkpoint by now.
            if node.flow_id == name and node.implementation == ROWS_FROM_RESULT and node.optype == "FlowInput":
                cause = f"{name!r} takes rows that the entry just before it does not give"
                self._context.note(f"{cause}. A run needs them in a file: --set {node.name}.file_path=...")

    def _transformation(self, entry: PdiElement) -> Flow:
        context = self._context
        file = self._file_run_by(entry)
        content = read_file(file, LARGEST_PDI_FILE)
        self._bytes_read += len(content)
        check_count(self._bytes_read, LARGEST_PDI_JOB, "bytes of transformations")
        try:
            root = scrubbed_root(decode(content, shown(file)), shown(file), context, "transformation")
            flow = flow_of(root, context, file, self._variables_passed_by(entry), [node.name for node in self.nodes])
        except FlowkbError as error:
            error.file = error.file or shown(file)
            raise
        return keeping(flow, replace(context, file=str(file)), "ktr", document(root.tag), is_scrubbed=True)

    def _file_run_by(self, entry: PdiElement) -> Path:
        entry_type = entry.text("type").strip()
        filename = entry.text("filename")
        if entry_type != "TRANS":
            raise _NotAFlowError(f"An entry of the type {entry_type} has no engine-neutral equivalent.")
        if entry.flag("exec_per_row") or entry.flag("params_from_previous") or not filename:
            raise _NotAFlowError("It runs a transformation for each row, or one in a repository.")
        variables = PdiVariables(self._context.given, self._defaults, self._context.budget)
        try:
            file = Path(Environment(self._context.folder).path(variables.path(filename), "It"))
        except InputError as error:
            raise _NotAFlowError(error.message) from None
        if not os.path.isfile(file):  # noqa: PTH113 - Path's raises if the name is too long
            raise _NotAFlowError(f"Its transformation is not at {filename}.")
        return file

    def _variables_passed_by(self, entry: PdiElement) -> dict[str, str]:
        variables = {}
        if entry.flag("parameters/pass_all_parameters", True):
            variables = {name: value for name, value in self._defaults.items() if value}
        for parameter in entry.all("parameters/parameter"):
            if value := parameter.text("value"):
                variables[parameter.text("name")] = value
        return variables

    def _foreign(self, name: str, entry: PdiElement, reason: str) -> Flow:
        """The subflow of an entry that has no logical form: one engine-specific node."""
        source = conventions.setting(conventions.SOURCE, entry.source)
        node_name = self._free_name(name)
        node = Node(
            name=node_name,
            type="Operator",
            optype=conventions.ENGINE_SPECIFIC,
            implementation=entry.text("type"),
            engine=ENGINE,
            flow_id=node_name,
            inputs=(_NO_COLUMNS,),
            outputs=(_NO_COLUMNS,),
            properties=(source, conventions.setting(conventions.REASON, reason)),
        )
        return Flow(nodes=(node,))

    def _connect(self, hop: JobHop, entry: PdiElement) -> None:
        """Add a hop's connectors: one for rows, if any are handed on, and one that makes all else wait."""
        before = self.parts[hop.source]
        after = self.parts[hop.target]
        giving = [node for node in before.nodes if node.implementation == ROWS_TO_RESULT]
        taking = [node for node in after.nodes if node.implementation == ROWS_FROM_RESULT]
        ends = _ends(before)
        starts = _starts(after)
        if self._carries_rows(hop, entry, giving, taking):
            self._add_connector(hop, entry, giving, taking, giving[0].inputs[0])
            connected = {node.name for node in (*giving, *taking)}
            self.nodes = [as_checkpoint(node) if node.name in connected else node for node in self.nodes]
            if ends == giving and starts == taking:
                return
        self._add_connector(hop, entry, ends, starts, _NO_COLUMNS)

    def _carries_rows(self, hop: JobHop, entry: PdiElement, giving: list[Node], taking: list[Node]) -> bool:
        """Whether one transformation gives the rows that the next takes."""
        if len(giving) != 1 or not taking or entry.flag("clear_rows"):
            return False
        given = {attribute.name for attribute in giving[0].inputs[0].attributes}
        missing = []
        for node in taking:
            missing += [attribute.name for attribute in node.inputs[0].attributes if attribute.name not in given]
        # An engine-specific step may give fields that are not known.
        if missing and not foreign_nodes(self.parts[hop.source]):
            cause = (
                f"{hop.target!r} takes {listing(missing)} from {hop.source!r}, whose rows have {listing(sorted(given))}"
            )
            raise InputError(f"{cause}. Rows keep their fields' names in a job, so use those.", None, entry.tag.line)
        return not missing

    def _add_connector(
        self, hop: JobHop, entry: PdiElement, sources: list[Node], targets: list[Node], carried: Schema
    ) -> None:
        name = self._free_name(f"{hop.source} to {hop.target}")
        optype = "BlockingConnector"
        params = []
        if hop.outcome:
            optype = "ConditionalConnector"
            params.append(param_writer.condition("continue_cond", formula("OUTCOME() = $1", text(hop.outcome))))
        schemata = [carried]
        if carried.attributes:
            schemata = list(dict.fromkeys(target.inputs[0] for target in targets))
        connector = Node(
            name=name,
            type="Operator",
            optype=optype,
            implementation="",
            engine=AGNOSTIC,
            flow_id="",
            inputs=(carried,),
            outputs=tuple(replace(schema, card=str(card)) for card, schema in enumerate(schemata, 1)),
            params=tuple(params),
            line=entry.tag.line,
        )
        self.nodes.append(connector)
        self.edges += [Edge(source.name, name, "Y") for source in sources]
        self.edges += [Edge(name, target.name, "Y") for target in targets]

    def _free_name(self, wish: str) -> str:
        return free_name(wish, {node.name.casefold() for node in self.nodes})


def _starts(flow: Flow) -> list[Node]:
    targets = {edge.target for edge in flow.edges}
    return [node for node in flow.nodes if node.name not in targets]


def _ends(flow: Flow) -> list[Node]:
    sources = {edge.source for edge in flow.edges}
    return [node for node in flow.nodes if node.name not in sources]
