"""Steps that a plan takes all together or not at all, so that the solver can decide on them as one.

With `unzip: archive -> page`, `scan: page -> text` and `translate: text -> english`, suppose that nothing else gives or
needs a page or a text. The three are then a *chain*. To the solver they are one step from an archive to English, which
costs what they do together.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from flowkb.planner.search.task import Action, Task, givers_by_fact


class Contracted(NamedTuple):
    """Some actions, with one for each chain."""

    actions: list[Action]
    #: For each step of a chain, all the steps of that chain. Its action has the number of the first.
    chains: dict[int, list[int]]


def contract_chains(task: Task, actions: list[Action]) -> Contracted:
    """The actions with each chain as one. A plan that holds no other takes the steps of a chain equally often."""
    next_link = _next_links(task, actions)
    later_steps = {action.step for action in next_link.values()}
    contracted = Contracted([], {})
    for first in actions:
        if first.step in later_steps:
            continue
        steps = [first.step]
        last = first
        while last.step in next_link:
            last = next_link[last.step]
            steps.append(last.step)
        contracted.actions.append(first._replace(gives=last.gives))
        if len(steps) > 1:
            contracted.chains.update(dict.fromkeys(steps, steps))
    return contracted


def _next_links(task: Task, actions: list[Action]) -> dict[int, Action]:
    """For each step whose one output serves one other step only, and is all that that one needs: the other."""
    givers = givers_by_fact(actions)
    takers: dict[int, list[Action]] = defaultdict(list)
    for action in (*actions, *task.endings):
        for fact in action.needs:
            takers[fact].append(action)
    key_facts = task.key_facts()
    action_counts = Counter(action.step for action in actions)

    def can_be_a_link(action: Action) -> bool:
        is_special = action.clears or action.port or action.marks or action.generates
        return bool(action.needs) and action_counts[action.step] == 1 and not is_special

    next_link = {}
    for fact in givers:
        if fact in key_facts or len(givers[fact]) != 1 or len(takers[fact]) != 1:
            continue
        giver = givers[fact][0]
        taker = takers[fact][0]
        if giver.gives == taker.needs == (fact,) and can_be_a_link(giver) and can_be_a_link(taker):
            next_link[giver.step] = taker
    return next_link
