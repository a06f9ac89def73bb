"""The steps of a proof that come from a user's rule."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import rdflib
from pyoxigraph import QuerySolutions, QueryTriples, Store, Triple
from rdflib.plugins.sparql import prepareQuery
from rdflib.plugins.sparql.algebra import traverse

from flowkb.kb.sparql.rdflib_terms import from_rdflib
from flowkb.kb.sparql.user_query import evaluate
from flowkb.reasoner.proofs.triples import Inference, holds
from flowkb.reasoner.user_rules import UserRule


def user_inferences(graph: Store, rules: Sequence[UserRule]) -> dict[Triple, list[Inference]]:
    """Each triple that a rule concludes, with the triples that its patterns matched."""
    found: dict[Triple, list[Inference]] = defaultdict(list)
    for rule in rules:
        reason = f"the rule in {rule.file}"
        template, patterns = _patterns(rule)
        if not template:
            concluded = evaluate(graph, rule.text, rule.prefixes, rule.file)
            assert isinstance(concluded, QueryTriples)
            for triple in concluded:
                found[triple].append(Inference(reason, ()))
            continue
        solutions = evaluate(graph, rule.select, rule.prefixes, rule.file)
        assert isinstance(solutions, QuerySolutions)
        for solution in solutions:
            premises = tuple(triple for triple in _instances(patterns, solution) if holds(graph, triple))
            for triple in _instances(template, solution):
                found[triple].append(Inference(reason, premises))
    return found


def _patterns(rule: UserRule) -> tuple[list[Any], list[Any]]:
    """The rule's template and triple patterns; none if it uses syntax that rdflib does not know."""
    try:
        algebra = prepareQuery(rule.text, initNs=rule.prefixes).algebra
    except Exception:  # rdflib raises bare Exceptions as well as pyparsing's.
        return [], []
    patterns: list[Any] = []
    traverse(algebra.p, lambda part: patterns.extend(part.triples) if getattr(part, "name", "") == "BGP" else None)
    return list(algebra.template or ()), patterns


def _instances(patterns: list[Any], solution: Any) -> Iterator[Triple]:
    for parts in patterns:
        if all(isinstance(part, rdflib.Variable | rdflib.URIRef | rdflib.Literal) for part in parts):
            terms: list[Any] = [solution[str(p)] if isinstance(p, rdflib.Variable) else from_rdflib(p) for p in parts]
            try:
                yield Triple(*terms)
            except TypeError:
                continue
