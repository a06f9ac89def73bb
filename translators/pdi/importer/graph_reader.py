"""Reading a transformation's steps in order. Each takes the streams on the hops to it, and puts one on each from it."""

from collections.abc import Mapping

from flowkb.kb.errors import InputError
from flowkb.kb.xlm.roles import WRITES
from flowkb.relational.expressions.terms import formula
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.limits import on_line
from flowkb.relational.operators.foreign import Foreign
from flowkb.relational.relation import Origin, Relation
from flowkb.translators.pdi.importer.step import (
    OTHER_TARGETS,
    USUAL_DECIMAL,
    FaultyStepError,
    PdiStep,
    StepOutput,
    StoredStream,
    Transformation,
    UndeclaredFieldError,
)
from flowkb.translators.pdi.importer.step_graph import PdiStepGraph, StepHop
from flowkb.translators.pdi.importer.step_types import read_step
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.importer.undeclared_fields import with_field
from flowkb.translators.pdi.variables import NoValueError
from flowkb.translators.pdi.vocabulary import ENGINE


class StepGraphReader:
    def __init__(self, transformation: Transformation) -> None:
        self._transformation = transformation
        self._algebra = transformation.algebra
        self._graph = PdiStepGraph(transformation.root)
        #: What has been made so far: the stream on each hop, by its source and its target; that of each step with no
        #: enabled hop from it; and the sinks.
        self._on_hops: dict[tuple[str, str], PdiStream] = {}
        self._last_streams: dict[str, PdiStream] = {}
        self._sinks: list[Relation] = []

    def ends(self) -> list[Relation]:
        """Read all steps, and give the relations that no other takes."""
        order = self._graph.in_order()
        for name in order:
            if self._graph.is_stray(name):
                self._transformation.context.note(f"{name!r} is on no hop, so PDI does not run it, and it is left out.")
            else:
                self._add(name)

        ends = list(self._sinks)
        for (source, target), stream in self._on_hops.items():
            if not any(hop.source == source for hop in self._graph.entering(target)):
                ends.append(stream.rows)
        cut_off = self._graph.cut_off(order)
        writes_nothing = all(sink.origin.name in cut_off for sink in self._sinks if sink.operation in WRITES)
        for name, stream in self._last_streams.items():
            # If no step writes anything, the rows of each last step are shown.
            is_shown = writes_nothing and stream.fields and not isinstance(stream.rows, Foreign)
            ends.append(self._shown(name, stream) if is_shown else stream.rows)
        if not ends:
            raise InputError("none of its steps gives any rows.", None, self._transformation.root.tag.line)
        return ends

    def _shown(self, name: str, stream: PdiStream) -> Relation:
        step = self._graph.steps[name]
        # A Dummy is there only to be an end, so the output has its name.
        output_name = name if step.text("type") == "Dummy" else ""
        self._algebra.origin = Origin(output_name, step.tag.line)
        return self._algebra.sink("FlowOutput", stream.delivered(), stream.fields)

    def _add(self, name: str) -> None:
        line = self._graph.steps[name].tag.line
        self._algebra.origin = Origin(name, line)
        with on_line(line):
            output = self._output_of(name)
            if isinstance(output, StoredStream):
                self._send(name, {OTHER_TARGETS: output.stream})
                self._sinks.append(output.sink)
                return
            streams = {OTHER_TARGETS: output} if isinstance(output, PdiStream) else output
            self._send(name, streams)
        if OTHER_TARGETS in streams and not any(hop.is_enabled for hop in self._graph.leaving(name)):
            self._last_streams[name] = streams[OTHER_TARGETS]

    def _output_of(self, name: str) -> StepOutput:
        """What the step gives, which is an engine-specific node if it has no engine-neutral equivalent.

        It is read again for each field that it turns out to take from where a stream is open.
        """
        element = self._graph.steps[name]
        requests: set[tuple[Origin, str]] = set()
        reason = ""
        while not reason:
            inputs = {hop.source: self._arriving(hop) for hop in self._graph.entering(name)}
            try:
                return self._read(name, inputs)
            except UndeclaredFieldError as error:
                giver = error.stream.open_at or error.stream.rows
                request = (giver.origin, error.name)
                if request in requests or not self._add_field(error.stream, error.name):
                    reason = f"it uses the field {error.name!r}, and it is not known which step gives that."
                requests.add(request)
            except FaultyStepError as error:
                if self._graph.is_run(name) and not any(stream.open_at for stream in inputs.values()):
                    raise InputError(f"step {name!r} is faulty: {error}", None, element.tag.line) from None
                reason = str(error)
            except NoValueError as error:
                reason = f"it needs the variable {error}. Give it with --set {error}=..."
            except InputError as error:
                reason = error.message
        return _foreign(PdiStep(element, self._transformation, inputs), reason[0].upper() + reason[1:])

    def _arriving(self, hop: StepHop) -> PdiStream:
        stream = self._on_hops[hop.source, hop.target]
        return stream if hop.is_enabled else stream.with_rows(self._algebra.disabled(stream.rows))

    def _read(self, name: str, inputs: Mapping[str, PdiStream]) -> StepOutput:
        handler = self._graph.error_handlers.get(name)
        errors_to = handler.text("target_step|target_transform") if handler else ""
        if StepHop(name, errors_to, is_enabled=True) not in self._graph.hops:
            errors_to = ""
        step = PdiStep(self._graph.steps[name], self._transformation, inputs, errors_to)
        output = read_step(step, handler)
        self._sinks += step.checks
        return output

    def _add_field(self, stream: PdiStream, field: str) -> bool:
        """Rebuild all that has been made so that the stream has the field, and say whether that could be done."""
        counters = self._transformation.counters
        streams = [*self._on_hops.values(), *self._last_streams.values()]
        for drawn_on in counters.values():
            streams += drawn_on
        new = with_field(stream, field, self._sinks + [made.rows for made in streams])

        self._on_hops = {hop: old.rebuilt(new) for hop, old in self._on_hops.items()}
        self._last_streams = {name: old.rebuilt(new) for name, old in self._last_streams.items()}
        self._sinks = [new.get(sink, sink) for sink in self._sinks]
        for counter, drawn_on in counters.items():
            counters[counter] = [old.rebuilt(new) for old in drawn_on]
        return bool(new)

    def _send(self, name: str, streams: Mapping[str, PdiStream]) -> None:
        """Put a stream on each hop from the step. `streams` is by target."""
        by_target = dict(streams)
        hops = self._graph.leaving(name)
        usual = by_target.get(OTHER_TARGETS)
        sharing = [hop.target for hop in hops if hop.is_enabled and hop.target not in by_target]
        distributes = self._graph.steps[name].flag("distribute", True)
        if usual and len(sharing) > 1 and distributes and not isinstance(usual.rows, Foreign):
            usual = usual.dense()
            by_target.update(_dealt_in_turn(usual, sharing))
        for hop in hops:
            stream = by_target.get(hop.target) or usual
            if stream is None:
                stream = next(iter(by_target.values())).emptied()
            self._on_hops[hop.source, hop.target] = stream


def _dealt_in_turn(stream: PdiStream, targets: list[str]) -> dict[str, PdiStream]:
    """The rows of a dense stream that each target gets, if the step distributes its rows and does not copy them."""
    conditions = {}
    for turn, target in enumerate(targets):
        conditions[target] = formula("($1 - 1) % $2 = $3", stream.place, len(targets), turn)
    return stream.routed(conditions)


def _foreign(step: PdiStep, reason: str) -> PdiStream:
    """A step that is kept as it is. Its stream is open, so that any field is added once a later step asks for it."""
    algebra = step.algebra
    place = algebra.hidden("row")
    columns = {**_foreign_columns(step), place: "integer"}
    inputs = [algebra.keep(stream.rows, stream.fields or [stream.place]) for stream in step.inputs.values()]
    step_type = step.text("type").strip()
    rows = algebra.foreign(ENGINE, step_type, columns, *inputs, source=step.source, reason=reason, is_scrubbed=True)
    return PdiStream(algebra, rows, place, open_at=rows)


def _foreign_columns(step: PdiStep) -> dict[str, str]:
    """The fields that such a step is taken to give: all that it gets, or with no input, those that it lists."""
    columns: dict[str, str] = {}
    folded_names = set()

    def add(name: str, data_type: str) -> None:
        if name.casefold() not in folded_names:
            folded_names.add(name.casefold())
            columns[name] = USUAL_DECIMAL if data_type == "decimal" else data_type

    for stream in step.inputs.values():
        for name in stream.fields:
            add(name, stream.type_of(name))
    if not step.inputs:
        for field in step.all("fields/field"):
            if name := field.text("name").strip():
                add(name, step.algebra.dictionary.data_type(field.text("type")) or UNKNOWN)
    return columns
