"""How a node's PE has changed since the flow was planned.

A planned node records its PE's signature, and other *facts* of the PE that its rows depend on, such as the file that
a source reads. Each recorded fact is compared with the catalogue's.
"""

import os
import re
from collections.abc import Iterator
from itertools import combinations, islice, product
from pathlib import Path

from flowkb.kb.catalogue.model import PE, Catalogue
from flowkb.kb.catalogue.signature import signature
from flowkb.kb.catalogue.types import names_in
from flowkb.kb.findings import Severity
from flowkb.kb.passwords import without_stand_ins
from flowkb.kb.xlm import conventions, pe_facts
from flowkb.kb.xlm.model import Node, value_of

#: How many ways to give a PE's types their former names are tried. That is all of them, for twelve renamed types.
_MOST_RENAMINGS = 5000
#: The `../` at the start of a path, or of the path in the URL of a database's file.
_WAY_UP = re.compile(r"^(sqlite:///|duckdb:///)?(?:\.\./)*")

_WAY_OUT = "Plan the flow again with `kb flow replan`"

#: A text or a name in quotes, a word or a number, or any other character but a space.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+|\S""")


def changes(node: Node, pe: PE, catalogue: Catalogue, root: Path, folder: Path) -> Iterator[tuple[Severity, str]]:
    """The rest of a sentence about the node, for each fact of its PE that has changed.

    Sources are named from `root`, and the flow's paths start from `folder`.
    """
    if value_of(node.properties, conventions.PE_SIGNATURE) is None:
        return  # The node was written by hand, not planned.
    name = catalogue.prefixes.as_written(pe.iri)
    recorded = pe_facts.recorded_facts(node)
    chosen = pe_facts.chosen_settings(node)
    current = pe_facts.facts_of(pe, catalogue, root, root)
    from_the_flow = pe_facts.facts_of(pe, catalogue, root, folder)
    for fact in dict.fromkeys([*recorded, *current]):
        if pe_facts.setting_of(fact) in chosen:
            continue
        in_use = pe_facts.value_in_use(node, fact)
        if in_use and fact in current and is_same(fact, in_use, from_the_flow[fact]):
            continue
        now = pe_facts.as_recorded(fact, current[fact]) if fact in current else None
        if recorded:
            if change := _change(fact, recorded.get(fact), now):
                yield "violation", f"was planned with {name}, which has changed since: {change}. {_WAY_OUT}."
        elif in_use and now and _reads_elsewhere(fact, in_use, current[fact], pe):
            # A node with no record does not say whether its value was the PE's or the user's.
            had = pe_facts.as_recorded(fact, in_use)
            difference = f"has the {_title(fact)} {had!r}, but that of {name} is {now!r}"
            yield "warning", f"{difference}. {_WAY_OUT}, and --unset that setting if you did not intend it."


def _change(fact: str, before: str | None, now: str | None) -> str | None:
    """How the fact has changed, in words, or None if there is nothing to report."""
    if before == now:
        return None
    if fact.startswith(pe_facts.EXPRESSION_OF) and _TOKEN.findall(before or "") == _TOKEN.findall(now or ""):
        return None
    # An option that came or went is the signature's to report.
    if fact.startswith(pe_facts.DEFAULT_OF) and (before is None or now is None):
        return None
    return f"its {_title(fact)} was {_shown(before)} and is now {_shown(now)}"


def had_signature(pe: PE, recorded: str, catalogue: Catalogue) -> bool:
    """Whether the signature is the PE's, with its types under their own names or under equivalent ones."""
    if signature(pe) == recorded:
        return True
    renamings = islice(_renamings(_equivalent_names(pe, catalogue)), _MOST_RENAMINGS)
    return any(signature(pe, renaming) == recorded for renaming in renamings)


def _equivalent_names(pe: PE, catalogue: Catalogue) -> dict[str, list[str]]:
    """The other names of each of the PE's types that has any."""
    parameters = list(pe.inputs)
    for port in pe.ports:
        parameters += port.parameters
    names = set()
    for parameter in parameters:
        for alternative in parameter.alternatives:
            names.update(names_in(alternative))
    equivalents: dict[str, list[str]] = {}
    for name in sorted(names):
        for other in catalogue.above.get(name, ()):
            if other != name and name in catalogue.above.get(other, ()):
                equivalents.setdefault(name, []).append(other)
    return equivalents


def _renamings(equivalents: dict[str, list[str]]) -> Iterator[dict[str, str]]:
    """Each way to rename some of the types. The likeliest come first: those that rename very few, or nearly all."""
    total = len(equivalents)
    for count in sorted(range(1, total + 1), key=lambda count: min(count, total - count)):
        for names in combinations(equivalents, count):
            for others in product(*(equivalents[name] for name in names)):
                yield dict(zip(names, others, strict=True))


def is_same(fact: str, one: str, other: str) -> bool:
    """Whether the values differ at most in a password, or in how a path is spelt."""
    one = without_stand_ins(pe_facts.as_recorded(fact, one))
    other = without_stand_ins(pe_facts.as_recorded(fact, other))
    if fact == conventions.FILE_PATH and "://" not in one + other:
        return os.path.normpath(one) == os.path.normpath(other)
    return one == other


def is_same_but_for_a_move(fact: str, one: str, other: str) -> bool:
    """Whether the values are the same once the `../` at the start of each is left out."""
    return is_same(fact, _WAY_UP.sub(r"\1", one), _WAY_UP.sub(r"\1", other))


def _reads_elsewhere(fact: str, in_use: str, current: str, pe: PE) -> bool:
    """Whether the node has another file, table or connection than its PE, wherever the flow's file was moved to."""
    stated = {conventions.FILE_PATH: pe.file, conventions.TABLE: pe.table, conventions.CONNECTION: pe.connection}
    if fact not in stated:
        return False
    return not any(is_same_but_for_a_move(fact, in_use, value) for value in (current, stated[fact] or ""))


def _title(fact: str) -> str:
    return "file" if fact == conventions.FILE_PATH else fact


def _shown(value: str | None) -> str:
    return "none" if value is None else repr(value)
