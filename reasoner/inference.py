"""Everything that is inferred when files are registered, in order.

1. The meaning and structure of flows.
2. Classes, properties and subtypes.
3. What each PE needs and provides. That depends on all of a parameter's types, so it waits until those are settled.
4. Which PE can feed which, if there are not too many such pairs.

Users' rules take part from the second stage, or from the third if they read what that infers.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyoxigraph import Store

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.sparql.graph import select
from flowkb.kb.vocabulary import PAIRS_PATTERN
from flowkb.kb.xlm.to_rdf import FlowGraph
from flowkb.reasoner.closure import Closure, Procedure
from flowkb.reasoner.composites import name_composites
from flowkb.reasoner.flows.inference import infer_about_flows
from flowkb.reasoner.list_rules import list_rules
from flowkb.reasoner.probes import probe
from flowkb.reasoner.rule import Rule, packaged_rules, pattern
from flowkb.reasoner.user_rules import UserRule

#: The most fk:canFeed triples that are stored.
MOST_PAIRS = 100_000

#: A line with one of the IRIs that stand in for anonymous inverse properties while the rules run.
_SCAFFOLDING = re.compile(rb"^.*<urn:flowkb:inverse:.*\n", re.MULTILINE)


class Reasoned(NamedTuple):
    """What was inferred, and whether the two relations that have a budget are in it."""

    #: N-Triples, with none that was asserted.
    inferred: bytes
    #: Whether it has fk:canFeed.
    has_pairs: bool
    #: Whether it has xlm:reaches and xlm:precedes.
    has_paths: bool


def type_rules(graph: Store) -> list[Rule]:
    """The rules of OWL 2 RL and of subsumption, with those for the lists that this graph has."""
    fact_rules = list(packaged_rules("owl-facts"))
    # mlv:parent becomes rdfs:subClassOf by the rule for subproperties, and all else builds on that.
    subproperty = next(rule for rule in fact_rules if rule.name == "prp-spo1")
    fact_rules.remove(subproperty)
    return [subproperty, *packaged_rules("owl-schema"), *fact_rules, *list_rules(graph), *packaged_rules("subsumption")]


def all_rules(graph: Store) -> list[Rule]:
    """The rules about types, and those about what PEs and flows take and give."""
    return [*type_rules(graph), *packaged_rules("compatibility"), *packaged_rules("flow-types")]


def reason(
    graph: Store,
    user_rules: Sequence[UserRule],
    flows: Sequence[FlowGraph],
    dictionary: Dictionary,
    progress: Callable[[str], None],
) -> Reasoned:
    """Add to the graph's default graph all that follows from it."""
    return reason_in(Closure(graph), user_rules, flows, dictionary, progress)


def reason_in(
    closure: Closure,
    user_rules: Sequence[UserRule],
    flows: Sequence[FlowGraph],
    dictionary: Dictionary,
    progress: Callable[[str], None],
) -> Reasoned:
    """Do what `reason` does in a closure of the caller's, which then tells how each triple came about."""
    has_paths = infer_about_flows(closure, flows, dictionary)

    progress("Reasoning about classes and properties")
    early_user_rules = [rule for rule in user_rules if not rule.reads_compatibility]
    _settle(closure, type_rules, early_user_rules, has_unnamed_types=True)

    progress("Working out what can feed what")
    while True:
        _settle(closure, all_rules, user_rules, has_unnamed_types=False)
        before = closure.changes
        has_pairs = add_pairs(closure)
        if closure.changes == before:
            break
    closure.drop_copies()
    return Reasoned(_without_scaffolding(closure.inferred_after(0)), has_pairs, has_paths)


def add_pairs(closure: Closure) -> bool:
    """Store fk:canFeed, unless that takes more than its budget. Say whether it is stored."""
    (rule,) = packaged_rules("pairs")
    if closure.is_settled(rule):
        return True
    pairs = f"SELECT DISTINCT ?x ?y {{ {pattern(rule)} }} LIMIT {MOST_PAIRS + 1}"
    (count,) = next(select(closure.graph, f"SELECT (COUNT(*) AS ?n) {{ {pairs} }}"))
    if int(count.value) > MOST_PAIRS:
        return False
    closure.run([rule])
    return True


def _settle(
    closure: Closure, rules_for: Callable[[Store], list[Rule]], user_rules: Sequence[UserRule], has_unnamed_types: bool
) -> None:
    """Run flowkb's rules and the user's to a fixpoint.

    `has_unnamed_types` says that the graph may have composite types that have no name yet. The rules are asked for
    anew each time, since a user's rule may add a list of a new length.
    """
    while True:
        closure.run(rules_for(closure.graph))
        if _apply_user_rules(closure, user_rules):
            has_unnamed_types = True
        elif has_unnamed_types:
            closure.add(name_composites(closure.graph), Procedure.COMPOSITES)
            closure.run(rules_for(closure.graph))
            closure.add(probe(closure, type_rules(closure.graph)), Procedure.PROBE)
            has_unnamed_types = False
        else:
            return


def _apply_user_rules(closure: Closure, user_rules: Sequence[UserRule]) -> bool:
    """Apply each rule once, and say whether the graph grew."""
    before = closure.changes
    for rule in sorted(user_rules, key=lambda rule: rule.has_negation):
        # A rule that asks what is absent waits until the others have nothing to add.
        if rule.has_negation and closure.changes != before:
            break
        if rule.reads_pairs and not add_pairs(closure):
            cause = f"this rule uses fk:canFeed, but over {MOST_PAIRS:,} pairs hold, so none is stored."
            raise InputError(f"{cause} Write {PAIRS_PATTERN} in its place.", rule.file)
        rule.apply(closure)
    return closure.changes != before


def _without_scaffolding(triples: bytes) -> bytes:
    # Looking for the text is far quicker than the pattern, and it is seldom there.
    if b"urn:flowkb:inverse:" not in triples:
        return triples
    return _SCAFFOLDING.sub(b"", triples)
