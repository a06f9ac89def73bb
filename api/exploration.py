"""From a partial goal, what else is within reach."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from operator import index
from typing import TYPE_CHECKING

from flowkb.api.arguments import NameList
from flowkb.api.goals.arguments import GREATEST_LIMIT
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.question_syntax import is_a_question, names_a_total
from flowkb.api.goals.requests import read_list, read_request, read_timeout
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.types import type_text
from flowkb.kb.errors import InputError
from flowkb.planner.clock import OutOfTimeError, time_limit
from flowkb.planner.exploration import Explorer, ExtensionKind, GoalExtension
from flowkb.planner.knowledge import Knowledge
from flowkb.reasoner.subsumption import Subsumption

if TYPE_CHECKING:
    from flowkb.api.goals.question_exploration import QuestionExplorer


@dataclass(frozen=True)
class Offer:
    """A type or a metric that can be added to the goal, or a source or a sink that can be asked for."""

    #: As `plan` accepts it, and as people read it.
    name: str
    iri: str
    #: How much more the cheapest plan then costs. It is exact. With `via`, or in a question, it can be negative.
    extra_cost: int
    #: Whether the user would have to pick a plan for the question with it. For a plain goal this is not looked into.
    asks_back: bool


@dataclass(frozen=True)
class Exploration:
    """What else a goal can have. Each list is cheapest first. It is true if the goal as it stands has a plan."""

    #: The cost of the cheapest plan for the goal as it stands; None if there is none, or time ran out first.
    cost: int | None
    #: The types that PEs give. Their supertypes can be had too, at no more.
    types: tuple[Offer, ...]
    metrics: tuple[Offer, ...]
    #: Empty if the goal is empty, or a source or a sink was named.
    sources: tuple[Offer, ...]
    sinks: tuple[Offer, ...]
    #: If so, the lists may lack some.
    timed_out: bool

    def __bool__(self) -> bool:
        return self.cost is not None

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False)


def explore(
    store: Store,
    goal: NameList = (),
    *,
    source: str | None = None,
    sink: str | None = None,
    have: NameList = (),
    via: NameList = (),
    avoid: NameList = (),
    where: str | Iterable[str] | None = (),
    order_by: NameList = (),
    limit: int | None = None,
    distinct: bool = False,
    empty_groups: bool = False,
    allow_overlap: bool = False,
    engine: str | None = None,
    timeout: float | None = 10,
) -> Exploration:
    """What else can be had beside a goal, which may be empty, and which sources and sinks still fit it.

    The goal may be a question, as for `plan`. Something is then offered only if the question with it has a plan.
    """
    snapshot = current_snapshot(store)
    seconds = read_timeout(timeout)
    knowledge = Knowledge(snapshot.catalogue, snapshot.names, Subsumption(snapshot.catalogue))
    goal = read_list("--goal", goal)
    where = read_list("--where", where or None)
    order_by = read_list("--order-by", order_by)
    if limit is not None and not 0 <= index(limit) <= GREATEST_LIMIT:
        raise InputError(f"--limit must be from 0 to {GREATEST_LIMIT:,}.")
    has_question_flags = any((where, order_by, limit is not None, distinct, empty_groups, allow_overlap))
    is_question = has_question_flags or is_a_question(goal, knowledge)
    types = () if is_question else goal
    request = read_request(knowledge.catalogue, knowledge.names, types, source, sink, have, via, avoid, engine)

    def question_explorer() -> "QuestionExplorer":
        # A plain goal should not wait for the SQL parser to be imported, unless there are metrics to try.
        from flowkb.api.goals.question_exploration import QuestionExplorer, WrittenQuestion

        context = PlanContext(knowledge, snapshot.root, request._replace(goal=()), {}, {}, auto_bind=False)
        written = WrittenQuestion(goal, where, order_by, limit, distinct, empty_groups, allow_overlap)
        return QuestionExplorer(context, written)

    extensions: list[GoalExtension] = []
    cost = None
    timed_out = False
    try:
        with time_limit(seconds):
            explorer = question_explorer() if is_question else Explorer(knowledge, request)
            if not is_question and explorer.cost is None and names_a_total(knowledge, request):
                # As `plan` does, take a goal with no plan of its own as a question, which can write that total out.
                is_question = True
                explorer = question_explorer()
            cost = explorer.cost
            # Those that are found before time runs out are kept.
            for extension in explorer.extensions():
                extensions.extend(_as_named(extension, knowledge, None if is_question else question_explorer))
            if not is_question and cost is not None and knowledge.catalogue.metrics:
                extensions.extend(question_explorer().metrics())
    except OutOfTimeError:
        timed_out = True

    def offers(kind: ExtensionKind) -> tuple[Offer, ...]:
        found = []
        for extension in extensions:
            if extension.kind == kind:
                name = knowledge.names.type_title(extension.subject)
                found.append(
                    Offer(name, type_text(extension.subject), extension.cost - (cost or 0), extension.asks_back)
                )
        return tuple(sorted(found, key=lambda offer: (offer.extra_cost, offer.name.casefold())))

    return Exploration(cost, offers("type"), offers("metric"), offers("source"), offers("sink"), timed_out)


def _as_named(
    extension: GoalExtension, knowledge: Knowledge, as_question: "Callable[[], QuestionExplorer] | None"
) -> Iterable[GoalExtension]:
    """What a user gets by adding the extension's name to the goal, which is nothing if that has no plan.

    A name that a metric has too means the metric. A type with an fk:grain makes a plain goal a question, which joins
    only on keys. `as_question` is given for a plain goal.
    """
    if extension.kind != "type":
        return [extension]
    name = knowledge.names.type_title(extension.subject)
    if knowledge.names.candidates(name, "metric"):
        return []
    if as_question and is_a_question([name], knowledge):
        return as_question().with_type(extension.subject)
    return [extension]
