"""Shapes that users bring, in all of SHACL, run by pySHACL on rdflib.

On an Oxigraph store pySHACL passes some sh:sparql constraints that should fail, and the store
rewrites literals, so the data is given to it as it was parsed.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyshacl
from pyshacl.errors import ShapeRecursionWarning
from rdflib import OWL, RDF, RDFS, SH, BNode, Graph, Literal, URIRef
from rdflib.paths import AlternativePath, MulPath
from rdflib.plugins.sparql.algebra import traverse
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.term import Node

from flowkb.kb.errors import InputError
from flowkb.kb.findings import MOST_FINDINGS, Severity
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import quads
from flowkb.kb.sparql.rdflib_terms import from_rdflib, rdflib_graph
from flowkb.kb.vocabulary import MLV, PREFIXES, local_name
from flowkb.reasoner.shacl.plain_words import plain_words
from flowkb.reasoner.shacl.result import Result

#: How many shapes may lie one inside the other.
DEEPEST_SHAPES = 30

_TARGETS = (SH.targetClass, SH.targetNode, SH.targetSubjectsOf, SH.targetObjectsOf)
_SEVERITIES: dict[Node | None, Severity] = {SH.Warning: "warning", SH.Info: "info"}
_PARENT, _PARAMETER, _ARGUMENT = (URIRef(MLV + name) for name in ("parent", "parameter", "genericParameter"))
_HOLDING = (
    *(SH[name] for name in ("node", "property", "qualifiedValueShape", "not", "and", "or", "xone")),
    RDF.first,
    RDF.rest,
)
_HOLDS = MulPath(AlternativePath(*_HOLDING), "+")
# Each level of sh:or or sh:node that is looked into costs a run of pySHACL.
_MOST_INNER_RUNS = 100


class UserShapes:
    """The shapes of some files, to be checked on one graph of data."""

    def __init__(self, documents: Sequence[Document], data: bytes) -> None:
        self._documents = documents
        self._shapes = rdflib_graph(quad for document in documents for quad in quads(document.triples))
        # rdflib warns, with a traceback, of each literal that it cannot convert.
        logging.getLogger("rdflib.term").setLevel(logging.ERROR)
        self._data = rdflib_graph(quads(data))
        for lower, upper in list(self._data.subject_objects(_PARENT | OWL.equivalentClass | ~OWL.equivalentClass)):
            self._data.add((lower, RDFS.subClassOf, upper))
        self._declare_prefixes()
        self._refuse_network()
        self._runs = 0
        self._is_cut_short = False
        #: The focus nodes of each shape that has a target.
        self.focus_nodes = self._take_targets()

    def check(self, in_scope: Callable[[Node], bool]) -> Iterator[Result]:
        targets = [(shape, node) for shape, nodes in self.focus_nodes.items() for node in nodes if in_scope(node)]
        found = self._run(targets)
        if self._is_cut_short:
            circular = (
                each for each in self._shapes.subjects(unique=True) if each in self._shapes.objects(each, _HOLDS)
            )
            shape = from_rdflib(min(circular, key=lambda each: (isinstance(each, BNode), str(each))))
            cause = "leads back to itself, which SHACL leaves undefined. It was followed for a few steps only."
            yield Result("warning", shape, cause, {}, shape, "Node")
        for report, result in found[:MOST_FINDINGS]:
            outer = self._result(report, result)
            if causes := self._inner_causes(report, result):
                own = self._shapes.value(report.value(result, SH.sourceShape), SH.message)
                yield from (
                    cause._replace(severity=outer.severity, message=f"{cause.message}{f' {own}' if own else ''}")
                    for cause in causes
                )
            else:
                yield outer

    def _take_targets(self) -> dict[Node, set[Node]]:
        """Work out the targets here, where fields can be passed over, and take them off the shapes."""
        shapes, data = self._shapes, self._data
        for shape in {*shapes.subjects(RDF.type, SH.NodeShape), *shapes.subjects(RDF.type, SH.PropertyShape)}:
            for kind in (RDFS.Class, OWL.Class):
                if (shape, RDF.type, kind) in shapes:
                    shapes.remove((shape, RDF.type, kind))
                    shapes.add((shape, SH.targetClass, shape))
        found: dict[Node, set[Node]] = {}
        for predicate in _TARGETS:
            for shape, target in list(shapes.subject_objects(predicate)):
                shapes.remove((shape, predicate, target))
                nodes: Any = [target]
                if predicate == SH.targetClass:
                    classes = data.transitive_subjects(RDFS.subClassOf, target)
                    nodes = (x for each in classes for x in data.subjects(RDF.type, each) if not self._is_field(x))
                elif predicate != SH.targetNode:
                    nodes = data.subjects(target) if predicate == SH.targetSubjectsOf else data.objects(None, target)
                if shapes.value(shape, SH.deactivated) != Literal(True):
                    found.setdefault(shape, set()).update(nodes)
        return found

    def _is_field(self, node: Node) -> bool:
        uses = (_PARAMETER, _ARGUMENT, RDF.type) if isinstance(node, BNode) else (_PARAMETER,)
        return any((None, predicate, node) in self._data for predicate in uses)

    def _declare_prefixes(self) -> None:
        """A query with no sh:prefixes may use those of its file."""
        for document in self._documents:
            declarations = "".join(f"PREFIX {name}: <{iri}> " for name, iri in (PREFIXES | document.prefixes).items())
            for predicate in (SH.select, SH.ask):
                for holder, query in list(self._shapes.subject_objects(predicate)):
                    here = f"{from_rdflib(holder)} <{predicate}> ".encode() in document.triples
                    if here and (holder, SH.prefixes, None) not in self._shapes:
                        self._shapes.set((holder, predicate, Literal(declarations + str(query))))

    def _refuse_network(self) -> None:
        def refuse(part: Any) -> None:
            if getattr(part, "name", "") in ("ServiceGraphPattern", "DatasetClause"):
                raise InputError("a shape cannot use SERVICE or FROM: it sees the registered data only.", self._files)

        for query in [*self._shapes.objects(None, SH.select), *self._shapes.objects(None, SH.ask)]:
            try:
                parsed = parseQuery(str(query))
            except Exception as error:  # rdflib raises pyparsing's errors, and bare ones.
                raise InputError(f"the SPARQL in a shape cannot be read: {error}", self._files) from None
            traverse(parsed, refuse)

    @property
    def _files(self) -> str:
        return ", ".join(document.source.shown for document in self._documents)

    def _run(self, targets: list[tuple[Node, Node]]) -> list[tuple[Graph, Node]]:
        for shape, node in targets:
            self._shapes.add((shape, SH.targetNode, node))
        logging.disable(logging.ERROR)
        try:
            with warnings.catch_warnings(record=True, action="always", category=ShapeRecursionWarning) as warned:
                _, report, _ = pyshacl.validate(
                    self._data, shacl_graph=self._shapes, inplace=True, max_validation_depth=DEEPEST_SHAPES
                )
            self._is_cut_short |= any(each.category is ShapeRecursionWarning for each in warned)
        except Exception as error:  # pySHACL passes on whatever a malformed shape leads to.
            report = error
        finally:
            logging.disable(logging.NOTSET)
            self._shapes.remove((None, SH.targetNode, None))
        if not isinstance(report, Graph):
            cause = str(getattr(report, "message", report)).partition("\nFor reference")[0]
            if "too deep" in cause:
                raise InputError(f"shapes nest over {DEEPEST_SHAPES} deep, or in a circle.", self._files)
            raise InputError(f"a shape is malformed: {cause}", self._files)

        def order(result: Node) -> list[str]:
            # Violations come first, so that no number of warnings can crowd them out.
            severity = _SEVERITIES.get(report.value(result, SH.resultSeverity), "")
            return [severity, *(str(report.value(result, key)) for key in (SH.focusNode, SH.sourceShape, SH.value))]

        return [(report, result) for result in sorted(report.objects(None, SH.result), key=order)]

    def _inner_causes(self, report: Graph, result: Node) -> list[Result]:
        """The results of the shapes inside an sh:node, sh:and, sh:or or sh:xone, in place of its own."""
        component = local_name(str(report.value(result, SH.sourceConstraintComponent)))
        kind = component.removesuffix("ConstraintComponent").lower()
        value = report.value(result, SH.value)
        if kind not in ("node", "and", "or", "xone") or value is None or self._runs > _MOST_INNER_RUNS:
            return []
        outer = self._result(report, result)
        causes: list[Result] = []
        for held in self._shapes.objects(report.value(result, SH.sourceShape), SH[kind]):
            members = [held] if kind == "node" else list(self._shapes.items(held))
            failures = [self._causes_under(member, value, outer) for member in members]
            if kind in ("node", "and"):
                causes += (cause for each in failures for cause in each)
            elif failures and all(failures):
                causes.append(_none_fits([each[0] for each in failures]))
        return causes

    def _causes_under(self, shape: Node, value: Node, outer: Result) -> list[Result]:
        self._runs += 1
        causes = []
        for report, result in self._run([(shape, value)]):
            if inner := self._inner_causes(report, result):
                causes += inner
            elif report.value(result, SH.resultPath) is None and outer.path is not None:
                # A fault in the value itself is best told of the node and property that hold it.
                causes.append(self._result(report, result, outer))
            else:
                causes.append(self._result(report, result))
        return causes

    def _result(self, report: Graph, result: Node, holder: Result | None = None) -> Result:
        shape, path, value = (report.value(result, key) for key in (SH.sourceShape, SH.resultPath, SH.value))
        component = local_name(str(report.value(result, SH.sourceConstraintComponent)))
        component = component.removesuffix("ConstraintComponent")
        bindings: dict[str, Any] = {} if value is None else {"value": from_rdflib(value)}
        if holder or path is not None:
            bindings["path"] = holder.path if holder else from_rdflib(path)
        if (limit := self._shapes.value(shape, URIRef(f"{SH}{component[0].lower()}{component[1:]}"))) is not None:
            bindings["limit"] = from_rdflib(limit)
        bindings["shape"] = from_rdflib(shape)
        own = (shape, SH.message, None) in self._shapes
        message = report.value(result, SH.resultMessage)
        return Result(
            _SEVERITIES.get(report.value(result, SH.resultSeverity), "violation"),
            holder.focus if holder else from_rdflib(report.value(result, SH.focusNode)),
            plain_words(component, "path" in bindings, None if message is None else str(message), own),
            bindings,
            from_rdflib(shape),
            component,
            bindings.get("path"),
        )


def _none_fits(causes: list[Result]) -> Result:
    """One result for alternatives that all fail, with the cause of each."""
    bindings = dict(causes[0].bindings)
    sentences = []
    for number, cause in enumerate(causes):
        bindings |= {f"{name}_{number}": term for name, term in cause.bindings.items()}
        sentence = cause.message
        for name in cause.bindings:
            sentence = sentence.replace(f"{{?{name}}}", f"{{?{name}_{number}}}")
        sentences.append(sentence.lstrip(": ").rstrip("."))
    message = f"fits none of the alternatives: {'; or '.join(sentences)}."
    return causes[0]._replace(message=message, bindings=bindings, component="Or")
