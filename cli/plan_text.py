"""Plans as an analyst reads them. Each step has a row: its name, what it adds, and which steps use that.

Plan 1  cost 2  id 3f2a9c1  proven cheapest
  trips  adds ride_time  for price
  price  adds fare       for the goal
  To run  --set price.per_minute=...
"""

import shlex
import sys
from collections.abc import Iterable
from itertools import chain, groupby
from textwrap import wrap

import flowkb
from flowkb.cli.console import aligned, plain, result

_JOIN = "urn:flowkb:ns#join"
_LINE_WIDTH = 100


class PlanPrinter:
    """Prints each plan as soon as it is found, so that nobody waits for the last to read the first."""

    def __init__(self) -> None:
        self.printed = 0

    def __call__(self, plan: "flowkb.Plan") -> None:
        gap = "\n" if self.printed else ""
        result(gap + plain(_plan_text(plan)))
        sys.stdout.flush()
        self.printed += 1


def answer_text(answer: "flowkb.Answer", picked: bool, printed: int = 0) -> str:
    """The plans and whether there are more, or why there is none. Whoever `picked` one is not told to ask for more.

    If some plans are `printed` already, it is the text that follows them.
    """
    if not answer.plans:
        return plain(str(flowkb.NoPlanError(answer)))
    blocks = [_plan_text(plan) for plan in answer.plans[printed:]]
    if answer.is_ambiguous:
        blocks.append("The question can mean several things. To run or write one, give its --pick or write its role.")
    if answer.timed_out:
        blocks.append("Time ran out, so there may be more plans.")
    elif answer.exhausted:
        blocks.append("There is no other plan.")
    elif not picked:
        blocks.append("There may be more plans: raise --top to see them.")
    gap = "\n" if printed and blocks else ""
    return gap + plain("\n\n".join(blocks))


def exploration_text(exploration: "flowkb.Exploration") -> str:
    """What else is within reach of a goal, by its extra cost."""
    if exploration.cost is None:
        return "Time ran out." if exploration.timed_out else "The goal has no plan. Leave out --explore to see why."
    lines = []
    if exploration.cost:
        lines.append(f"The goal costs {exploration.cost}.")
    sections = {
        "Types that you can add": exploration.types,
        "Metrics that you can add": exploration.metrics,
        "Sources that fit": exploration.sources,
        "Sinks that fit": exploration.sinks,
    }
    for heading, offers in sections.items():
        if offers:
            lines.append(f"{heading}, by extra cost:")
            lines += _offer_lines(offers)
    if any(offer.asks_back for offer in chain(*sections.values())):
        lines.append("If you add one that is marked ?, the question needs a role or a --pick.")
    if exploration.timed_out:
        lines.append("Time ran out, so there may be more: raise --timeout.")
    return plain("\n".join(lines) or "Nothing is within reach.")


def unset_options(plan: "flowkb.Plan") -> list[str]:
    """Each `step.option` that needs a value before the plan can run."""
    keys = []
    for step in plan.steps:
        for label, value in step.options.items():
            if value is None:
                keys.append(f"{step.id}.{label}")
    return keys


def roles_text(plan: "flowkb.Plan") -> str:
    """What to write for just this plan's meaning, such as `--source orders and nation_name@customer`."""
    return " and ".join(f"{name} {text}" if name == "--source" else text for name, text in plan.roles.items())


def _offer_lines(offers: "Iterable[flowkb.Offer]") -> list[str]:
    """A paragraph of names for each extra cost. The offers are in order of cost."""
    lines = []
    for cost, group in groupby(offers, key=lambda offer: offer.extra_cost):
        names = ", ".join(f"{offer.name}?" if offer.asks_back else offer.name for offer in group)
        margin = f"  {cost:<+4}"
        lines += wrap(names, _LINE_WIDTH, initial_indent=margin, subsequent_indent=" " * 6, break_on_hyphens=False)
    return lines


def _plan_text(plan: "flowkb.Plan") -> str:
    heading = f"Plan {plan.rank}  cost {plan.cost}  id {plan.id}"
    if not plan.proven:
        heading += "  not proven cheapest"
    elif plan.rank == 1:
        heading += "  proven cheapest"
    rows = []
    for step in plan.steps:
        if step.pe == _JOIN:
            rows.append(_join_row(step, is_of_question=bool(plan.meaning)))
        elif step.id in plan.tool_sinks:
            rows.append([_step_name(step), f"takes {', '.join(field or '?' for field in step.inputs.values())}", ""])
        else:
            rows.append(_step_row(step))
    steps = aligned(rows, "  ")
    lines = [heading, steps or "  No step is needed: you have the goal already."]

    remarks = {
        "Means": [plan.meaning] if plan.meaning else [],
        "Write": [roles_text(plan)] if plan.roles else [],
        "Where": plan.filters,
        "Totals": plan.totals,
        "Note": plan.notes,
        "Beware": plan.warnings,
    }
    for label, texts in remarks.items():
        for text in texts:
            lines.append(f"  {label:6}  {text}")
    for choice in plan.choices:
        lines.append(f"  Choose  {'  or  '.join(choice.flags)}")
    flags = [f"--set {shlex.quote(key + '=')}..." for key in unset_options(plan)]
    if flags:
        lines.append(f"  To run  {' '.join(flags)}")
    return "\n".join(lines)


def _step_row(step: "flowkb.Step") -> list[str]:
    """The three cells of a step: its name, what it adds that is used, and who uses that."""
    if not step.adds:
        return [_step_name(step), "receives the goal", ""]

    titles = []
    users = []
    for field in step.adds:
        if field.used_by:
            titles.append(field.title)
        for user in field.used_by:
            users.append("the goal" if user == "goal" else user)
    if not users:
        return [_step_name(step), f"adds {', '.join(dict.fromkeys(field.title for field in step.adds))}", "unused"]
    return [_step_name(step), f"adds {', '.join(dict.fromkeys(titles))}", f"for {', '.join(dict.fromkeys(users))}"]


def _join_row(join: "flowkb.Step", is_of_question: bool) -> list[str]:
    """The three cells of a join. A plain goal's is inner unless it is set otherwise, so that goes unsaid."""
    # A join's inputs are its keys, left and right in turn. One that is still to be chosen has no field.
    fields = [field or "?" for field in join.inputs.values()]
    equalities = [f"{left} = {right}" for left, right in zip(fields[::2], fields[1::2], strict=True)]
    condition = f"on {' and '.join(equalities)}" if equalities else "puts the totals side by side"
    kind = join.options.get("kind")
    if is_of_question:
        return [join.id, condition, f"{kind} join" if kind else ""]
    return [join.id, condition, "keeps every left row" if kind == "left" else ""]


def _step_name(step: "flowkb.Step") -> str:
    """The step's id with whatever that leaves unsaid, such as `fetch_url<image> [cost 3]`."""
    pe_title, bracket, type_arguments = step.title.partition("<")
    name = step.id + bracket + type_arguments
    id_has_title = step.id == pe_title or step.id.startswith((f"{pe_title}_", f"{pe_title}@"))
    if not id_has_title and ":" not in pe_title:
        name += f" ({pe_title})"
    if step.port:
        name += f" port {step.port}"
    if step.cost != 1:
        name += f" [cost {step.cost}]"
    return name
