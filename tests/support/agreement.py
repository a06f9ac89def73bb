"""flowkb runs its own shapes as SPARQL. pySHACL says what they mean."""

import pyshacl
import rdflib
from rdflib import SH

from flowkb.kb.sparql.rdflib_terms import rdflib_graph, to_rdflib
from flowkb.kb.vocabulary import PACKAGE
from flowkb.reasoner.shacl.own_shapes import check_own_shapes


def assert_pyshacl_agrees(graph, *files, at_least):
    shapes = rdflib.Graph()
    for file in ("prefixes.ttl", *files):
        shapes.parse(PACKAGE / "shapes" / file)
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
