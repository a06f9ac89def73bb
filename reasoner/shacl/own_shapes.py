"""flowkb's shapes, each constraint run as one SPARQL query over the whole graph.

pySHACL visits focus nodes one at a time, which takes minutes on a large catalogue. Only the part of
SHACL that `shapes/` uses is compiled here, and the tests compare the results with pySHACL's. For
this to be exact, each sh:select must bind `$this` in its own patterns, and break its lines only
between them.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, cast

from pyoxigraph import DefaultGraph, NamedNode, QuerySolutions, RdfFormat, Store, parse

from flowkb.kb.findings import MOST_FINDINGS, Severity
from flowkb.kb.sparql.graph import RdfTerm, Resource, list_items, objects, select, text
from flowkb.kb.vocabulary import PACKAGE, PREFIXES, SH, local_name
from flowkb.reasoner.shacl.result import Result

_TARGETS = {
    "targetClass": "?this a {}",
    "targetSubjectsOf": "?this {} []",
    "targetObjectsOf": "[] {} ?this",
}
_NODE_KINDS = {"IRI": "isIRI(?value)", "Literal": "isLiteral(?value)", "BlankNodeOrIRI": "!isLiteral(?value)"}
#: What must be true of each value.
_TESTS = {
    "datatype": "DATATYPE(?value) = {}",
    "pattern": "REGEX(STR(?value), {})",
    "minInclusive": "?value >= {}",
    "maxInclusive": "?value <= {}",
}
_KEYWORDS = ("FILTER", "BIND", "OPTIONAL", "UNION")
#: A pattern that follows another on the same line.
_LATER = re.compile(r" \. (.+?)(?= \. | FILTER| \})")
_NOT_CONSTRAINTS = {*_TARGETS, "path", "property", "message", "severity"}


class _Check(NamedTuple):
    query: str
    template: Result


def check_own_shapes(graph: Store, *files: str) -> Iterator[Result]:
    """The results of the shapes in these files of `shapes/`, on the default graph."""
    for check in (check for file in files for check in _compile(file)):
        solutions = cast(QuerySolutions, graph.query(check.query, prefixes=PREFIXES))
        names = [variable.value for variable in solutions.variables]
        for row in sorted((tuple(solution) for solution in solutions), key=str)[:MOST_FINDINGS]:
            bindings = {name: term for name, term in zip(names, row, strict=True) if term is not None}
            yield check.template._replace(focus=bindings["this"], bindings=bindings)


@cache
def _compile(file: str) -> list[_Check]:
    shapes = Store()
    shapes.extend(parse(path=PACKAGE / "shapes" / file, format=RdfFormat.TURTLE))
    checks: list[_Check] = []
    for (shape,) in select(shapes, "SELECT ?shape { ?shape a sh:NodeShape } ORDER BY ?shape"):
        targets = [form.format(each) for name, form in _TARGETS.items() for each in objects(shapes, shape, SH + name)]
        target = " UNION ".join(f"{{ {each} }}" for each in targets)
        for part in (shape, *objects(shapes, shape, SH + "property")):
            checks += _checks(shapes, part, target)
    return sorted(checks, key=lambda check: check.query)


def _checks(shapes: Store, shape: Resource, target: str) -> Iterator[_Check]:
    path = next(iter(objects(shapes, shape, SH + "path")), None)
    severities = [local_name(each.value).lower() for each in objects(shapes, shape, SH + "severity")]
    severity = cast(Severity, next(iter(severities), "violation"))
    for quad in shapes.quads_for_pattern(shape, None, None, DefaultGraph()):
        name, value = quad.predicate.value.removeprefix(SH), cast(Any, quad.object)
        if not quad.predicate.value.startswith(SH) or name in _NOT_CONSTRAINTS:
            continue
        message = text(shapes, value if name == "sparql" else shape, SH + "message") or ""
        if name == "sparql":
            ordered = _in_written_order(text(shapes, value, SH + "select") or "")
            query = f"SELECT DISTINCT * {{ {{ {ordered} }} FILTER EXISTS {{ {target} }} }}"
        else:
            query = _core_query(shapes, name, value, path, target)
        component = "SPARQL" if name == "sparql" else name[0].upper() + name[1:]
        yield _Check(query, Result(severity, shape, message, {}, shape, component, path))


def _in_written_order(query: str) -> str:
    """The query with its patterns joined as they are written. Oxigraph has no statistics, and can guess badly."""
    head, _, rest = query.partition("{")
    body, _, tail = rest.rpartition("}")
    first, *lines = (line.strip() for line in body.strip().split("\n"))
    joined = (
        _LATER.sub(r" LATERAL { \1 }", each) if each.startswith(_KEYWORDS) else f"LATERAL {{ {each} }}"
        for each in lines
    )
    return f"{head}{{ {first} {' '.join(joined)} }}{tail}"


def _core_query(shapes: Store, name: str, value: Any, path: RdfTerm | None, target: str) -> str:
    assert path is None or isinstance(path, NamedNode)
    targeted = f"FILTER EXISTS {{ {target} }}"
    if name in ("minCount", "maxCount"):
        patterns = {
            ("minCount", "1"): f"{target} FILTER NOT EXISTS {{ ?this {path} [] }}",
            ("maxCount", "0"): f"?this {path} [] {targeted}",
            (
                "maxCount",
                "1",
            ): f"{{ SELECT ?this {{ ?this {path} [] }} GROUP BY ?this HAVING (COUNT(*) > 1) }} {targeted}",
        }
        return f"SELECT DISTINCT ?this {{ {patterns[name, value.value]} }}"
    if name == "nodeKind":
        test = _NODE_KINDS[local_name(value.value)]
    elif name == "in":
        test = " || ".join(f"sameTerm(?value, {item})" for item in list_items(shapes, value))
    else:
        test = _TESTS[name].format(value)
    values = f"?this {path} ?value" if path else f"{target} BIND (?this AS ?value)"
    return f"SELECT DISTINCT ?this ?value {{ {{ {values} FILTER (!COALESCE({test}, false)) }} {targeted} }}"
