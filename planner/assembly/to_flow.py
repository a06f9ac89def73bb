"""An assembled plan as an xLM flow."""

import hashlib
import re
from collections.abc import Callable, Iterator

from flowkb.kb.catalogue.model import PE
from flowkb.kb.catalogue.signature import signature
from flowkb.kb.catalogue.types import type_text
from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.conventions import quote_name, quote_value
from flowkb.kb.xlm.model import (
    VERSION,
    Attribute,
    Edge,
    Expression,
    Flow,
    Metadata,
    Node,
    Param,
    Schema,
    Trait,
    trait,
)
from flowkb.planner.assembly.draft import Draft
from flowkb.planner.assembly.outline import GOAL, Field, Socket, Stage
from flowkb.planner.assembly.pruning import column_names, prune
from flowkb.planner.assembly.settings import JOIN_KIND
from flowkb.planner.request import HAVE
from flowkb.reasoner.subsumption import Subsumption


def to_flow(
    plan: Draft, plan_id: str, cost: int, created: str, subsumption: Subsumption, file_of: Callable[[PE], str]
) -> Flow:
    """Sockets that are still open take their nearest field, and say so. `file_of` gives a source's path."""
    settings = sorted(map(str, [*((str(s), str(f)) for s, f in plan.wiring.bound.items()), *plan.options.items()]))
    flow_id = f"{plan_id}-{hashlib.sha256(' '.join(settings).encode()).hexdigest()[:6]}"
    writer = _Writer(plan, flow_id, subsumption, file_of)
    goal = next(stage for stage in plan.stages if stage.id == GOAL)
    stages = [stage for stage in plan.stages if stage is not goal]
    edges = (
        Edge((goal.upstream[0] if earlier is goal else earlier).id, stage.id, enabled="Y")
        for stage in stages
        for earlier in stage.upstream
    )
    name = re.sub(r"\W+", "_", "_".join(socket.label for socket in goal.sockets)).strip("_")
    return Flow(
        Metadata(name, (), flow_id, created, VERSION),
        tuple(edges),
        tuple(map(writer.node, stages)),
        properties=(
            *(Trait(conventions.GOAL, each) for each in writer.inputs(goal)),
            *writer.auto_bound(goal),
        ),
        resources=(trait("cost", str(cost)),),
    )


class _Writer:
    def __init__(self, plan: Draft, flow_id: str, subsumption: Subsumption, file_of: Callable[[PE], str]) -> None:
        self._plan = plan
        self._flow_id = flow_id
        self._subsumption = subsumption
        self._file_of = file_of
        self._kept = prune(plan.stages, plan.wiring.bound)
        self._columns = column_names(self._kept)

    def node(self, stage: Stage) -> Node:
        pe = stage.use.pe
        params = list(self._join_params(stage) if stage.is_join else self._pe_params(stage))
        properties = (*self._properties(stage), *self.auto_bound(stage))
        leaving = (self._schema(self._kept[stage], 1),)
        if pe.sink or not stage.upstream:
            # A data store has one schema and no parameters, so its settings are properties.
            properties += tuple(Trait(param.ptype, param.expression) for param in params)
            return Node(
                stage.id,
                "Datastore",
                self._optype(stage),
                "",
                AGNOSTIC,
                self._flow_id,
                leaving,
                properties=properties,
            )
        inputs = tuple(self._schema(self._kept[earlier], card) for card, earlier in enumerate(stage.upstream, 1))
        return Node(
            stage.id,
            "Operator",
            self._optype(stage),
            "",
            AGNOSTIC,
            self._flow_id,
            inputs,
            leaving,
            tuple(params),
            properties,
        )

    def inputs(self, stage: Stage) -> list[Expression]:
        return [Expression(leftop=quote_name(s.label), op=":=", rightop=self._operand(s)) for s in stage.sockets]

    def auto_bound(self, stage: Stage) -> list[Trait]:
        return [trait(conventions.AUTO_BOUND, s.label) for s in stage.sockets if s in self._plan.wiring.open]

    def _operand(self, socket: Socket) -> str:
        return quote_name(self._columns[self._plan.wiring.bound[socket]])

    def _optype(self, stage: Stage) -> str:
        pe = stage.use.pe
        if stage.is_join:
            return "LeftOuterJoin" if self._plan.options.get(Socket(stage.id, JOIN_KIND.label)) == "left" else "Join"
        if pe.iri == HAVE:
            return "FlowInput"
        return pe.optype or ("FileInput" if pe.file else "TableInput" if pe.table else conventions.USER_DEFINED)

    def _join_params(self, stage: Stage) -> Iterator[Param]:
        left, right = map(self._operand, stage.sockets)
        yield Param(AGNOSTIC, conventions.JOIN_CONDITION, Expression(leftop=left, op="=", rightop=right))

    def _pe_params(self, stage: Stage) -> Iterator[Param]:
        yield from (Param(AGNOSTIC, conventions.INPUT, each) for each in self.inputs(stage))
        for field in stage.adds:
            if field in self._kept[stage]:
                named = Expression(leftop=quote_name(self._columns[field]), op=":=", rightop=quote_name(field.label))
                yield Param(AGNOSTIC, conventions.OUTPUT, named)
        for option in stage.use.pe.options:
            value = self._plan.options.get(Socket(stage.id, option.label), option.default)
            if value is not None:
                setting = Expression(leftop=quote_name(option.label), op="=", rightop=quote_value(value))
                yield Param(AGNOSTIC, conventions.OPTION, setting)

    def _properties(self, stage: Stage) -> Iterator[Trait]:
        pe = stage.use.pe
        if stage.is_join:
            for card, earlier in enumerate(stage.upstream, 1):
                yield Trait(conventions.CARD_ORIGIN, Expression(leftop=str(card), op="=", rightop=earlier.id))
        elif pe.iri != HAVE:
            facts = {
                conventions.PE: pe.iri,
                conventions.PE_SIGNATURE: signature(pe),
                conventions.PE_PORT: stage.use.port.label if stage.use.port and len(pe.ports) > 1 else None,
                conventions.FILE_PATH: pe.file and self._file_of(pe),
                conventions.TABLE: pe.table,
                conventions.CONNECTION: pe.connection,
            }
            yield from (trait(name, value) for name, value in facts.items() if value)

    def _schema(self, fields: list[Field], card: int) -> Schema:
        attributes = (
            Attribute(
                self._columns[field],
                self._subsumption.data_type(field.type) or conventions.ANY_DATA_TYPE,
                (trait(conventions.SEMANTIC_TYPE, type_text(field.type)),),
            )
            for field in fields
        )
        return Schema(str(card), tuple(attributes))
