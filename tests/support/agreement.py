"""flowkb runs its own shapes as SPARQL. pySHACL says what they mean."""

from functools import cache
from unittest.mock import patch

import pyshacl
import rdflib
from rdflib import SH
from rdflib.plugins.sparql import processor
from rdflib.plugins.sparql.algebra import translateQuery
from rdflib.plugins.sparql.parser import parseQuery

from flowkb.api.store import current_snapshot
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.sparql.rdflib_terms import rdflib_graph, to_rdflib
from flowkb.kb.vocabulary import PACKAGE
from flowkb.kb.xlm.to_rdf import flow_iri, flow_to_rdf
from flowkb.reasoner.shacl.flow_checks import FLOW_SHAPES
from flowkb.reasoner.shacl.flow_data import graph_to_validate
from flowkb.reasoner.shacl.own_shapes import check_own_shapes
from flowkb.reasoner.subsumption import Subsumption

_prepared = cache(lambda text: translateQuery(parseQuery(text)))


def _translated(text, _base, _namespaces):
    """pySHACL has rdflib parse a query again for each focus node, which is most of its time."""
    return _prepared(text)


def assert_pyshacl_agrees(graph, *files, at_least):
    shapes = rdflib.Graph()
    for file in ("prefixes.ttl", *files):
        shapes.parse(PACKAGE / "shapes" / file)
    with patch.multiple(processor, parseQuery=str, translateQuery=_translated):
        _, report, _ = pyshacl.validate(rdflib_graph(graph), shacl_graph=shapes)
    theirs = {
        (
            report.value(result, SH.focusNode),
            report.value(result, SH.sourceConstraintComponent).fragment.removesuffix("ConstraintComponent"),
            report.value(result, SH.resultSeverity).fragment.lower(),
            str(
                shapes.value(
                    report.value(result, SH.sourceConstraint) or report.value(result, SH.sourceShape), SH.message
                )
            ),
        )
        for result in report.objects(None, SH.result)
    }
    ours = {
        (to_rdflib(each.focus), each.component, each.severity, each.message) for each in check_own_shapes(graph, *files)
    }
    assert ours == theirs
    assert len(ours) >= at_least


def assert_pyshacl_agrees_on_flow(store, flow, at_least):
    catalogue = current_snapshot(store).catalogue
    known = catalogue, Subsumption(catalogue), Dictionary(catalogue.dictionary)
    assert_pyshacl_agrees(graph_to_validate(flow_to_rdf(flow, flow_iri("f")), *known), *FLOW_SHAPES, at_least=at_least)
