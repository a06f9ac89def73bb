"""Shapes that users bring, in all of SHACL, run by pySHACL on rdflib.

On an Oxigraph store pySHACL passes some sh:sparql constraints that should fail, and the store
rewrites literals, so the data is given to it as it was parsed.

The shapes' targets are worked out here and taken off them. Each run then names its focus nodes by sh:targetNode. That
lets a caller choose which nodes are checked, and keeps a parameter from counting as a member of its type.
Rules run first, and what they infer is seen by the shapes alone.
"""

import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyshacl
from pyshacl.errors import ShapeRecursionWarning
from rdflib import OWL, RDF, RDFS, SH, BNode, Graph, Literal, URIRef
from rdflib.paths import AlternativePath, MulPath
from rdflib.plugins.sparql.algebra import traverse
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.term import Node

from flowkb.kb.errors import InputError
from flowkb.kb.findings import MOST_FINDINGS
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import quads
from flowkb.kb.sparql.rdflib_terms import from_rdflib, rdflib_graph
from flowkb.kb.vocabulary import MLV, PREFIXES
from flowkb.reasoner.shacl.advanced_features import run_rules_and_targets
from flowkb.reasoner.shacl.pyshacl_results import ReportedResult, ResultExplainer, read_report, standard_result
from flowkb.reasoner.shacl.result import ShapeResult

#: How many shapes may lie one inside the other.
DEEPEST_SHAPES = 30

_TARGETS = (SH.targetClass, SH.targetNode, SH.targetSubjectsOf, SH.targetObjectsOf)
_QUERIES = (SH.select, SH.ask, SH.construct)
#: What cannot be in a declared prefix or namespace, which pySHACL pastes into queries unchecked.
_NOT_IN_A_NAME = re.compile(r'[\s<>"{}\\]')
_PARENT = URIRef(MLV + "parent")
_PARAMETER = URIRef(MLV + "parameter")
_GENERIC_PARAMETER = URIRef(MLV + "genericParameter")
#: The path from a shape to each that it holds, at any depth.
_HOLDING = (SH.node, SH.property, SH.qualifiedValueShape, SH["not"], SH["and"], SH["or"], SH.xone, RDF.first, RDF.rest)
_HOLDS = MulPath(AlternativePath(*_HOLDING), "+")


class UserShapes:
    """The shapes of some files, to be checked on one graph of data."""

    def __init__(self, documents: Sequence[Document], data: bytes) -> None:
        self._files = ", ".join(document.source.shown for document in documents)
        self._shapes = rdflib_graph(quads(b"".join(document.triples for document in documents)))
        self._data = _data_graph(data)
        #: Whether pySHACL gave up following a shape that holds itself.
        self._is_cut_short = False

        for document in documents:
            self._declare_prefixes(document)
        self._import_prefixes()
        self._refuse_network()
        self._make_class_targets_explicit()
        self._drop_inactive_unique_lang()
        self._targets = self._take_targets()
        with self._running_pyshacl():
            selected = run_rules_and_targets(self._shapes, self._data, self._core_focus_nodes)
        #: The focus nodes of each shape that has a target.
        self.focus_nodes = {shape: self._core_focus_nodes(shape) for shape in self._targets}
        for shape, nodes in selected.items():
            self.focus_nodes.setdefault(shape, set()).update(nodes)

    def check(self, in_scope: Callable[[Node], bool]) -> Iterator[ShapeResult]:
        """The results on the focus nodes that are in scope. It raises InputError for a malformed shape."""
        targets = []
        for shape, nodes in self.focus_nodes.items():
            targets += [(shape, node) for node in nodes if in_scope(node)]
        reported = self._run(targets)
        if self._is_cut_short:
            yield self._recursion_warning()
        explainer = ResultExplainer(self._shapes, lambda shape, node: self._run([(shape, node)]))
        try:
            standard = [standard_result(self._shapes, result, number) for number, result in enumerate(reported)]
        except (RecursionError, ValueError):  # rdflib raises the second for a list that has no end.
            raise self._malformed("an sh:path leads back to itself.") from None
        for result, as_standard in zip(reported[:MOST_FINDINGS], standard, strict=False):
            for cause in explainer.explain(result):
                yield cause._replace(reported=as_standard)
        if len(reported) > MOST_FINDINGS:
            first = reported[MOST_FINDINGS]
            focus = from_rdflib(first.focus)
            omitted = tuple(standard[MOST_FINDINGS:])
            yield ShapeResult("info", focus, "", {}, from_rdflib(first.shape), first.component, omitted=omitted)

    def _declare_prefixes(self, document: Document) -> None:
        """Let each of the file's queries that has no sh:prefixes use the prefixes of the file."""
        prefixes = PREFIXES | document.prefixes
        declarations = "".join(f"PREFIX {name}: <{iri}> " for name, iri in prefixes.items())
        for predicate in _QUERIES:
            for holder, query in list(self._shapes.subject_objects(predicate)):
                is_in_this_file = f"{from_rdflib(holder)} <{predicate}> ".encode() in document.triples
                if is_in_this_file and (holder, SH.prefixes, None) not in self._shapes:
                    self._shapes.set((holder, predicate, Literal(declarations + str(query))))

    def _import_prefixes(self) -> None:
        """Give each value of sh:prefixes the declarations of what it imports, which pySHACL does not look for."""
        shapes = self._shapes
        for holder in set(shapes.objects(None, SH.prefixes)):
            for declaration in list(shapes.objects(holder, MulPath(OWL.imports, "+") / SH.declare)):
                shapes.add((holder, SH.declare, declaration))

    def _refuse_network(self) -> None:
        def refuse(part: Any) -> None:
            if getattr(part, "name", "") in ("ServiceGraphPattern", "DatasetClause"):
                raise InputError("a shape cannot use SERVICE or FROM: it sees the registered data only.", self._files)

        for name in self._shapes.objects(None, SH.declare / (SH.prefix | SH.namespace)):
            if _NOT_IN_A_NAME.search(str(name)):
                raise self._malformed(f"{str(name)!r} cannot be a prefix or a namespace.")
        for query in self._shapes.objects(None, AlternativePath(*_QUERIES)):
            try:
                parsed = parseQuery(str(query))
            except Exception as error:  # rdflib raises pyparsing's errors, and bare ones.
                raise InputError(f"the SPARQL in a shape cannot be read: {error}", self._files) from None
            traverse(parsed, refuse)

    def _make_class_targets_explicit(self) -> None:
        """A shape that is also a class targets its own members. Say so with sh:targetClass instead."""
        shapes = self._shapes
        for shape in {*shapes.subjects(RDF.type, SH.NodeShape), *shapes.subjects(RDF.type, SH.PropertyShape)}:
            for kind in (RDFS.Class, OWL.Class):
                if (shape, RDF.type, kind) in shapes:
                    shapes.remove((shape, RDF.type, kind))
                    shapes.add((shape, SH.targetClass, shape))

    def _drop_inactive_unique_lang(self) -> None:
        """Only `true` turns sh:uniqueLang on, where pySHACL also takes "1"^^xsd:boolean."""
        for shape, flag in list(self._shapes.subject_objects(SH.uniqueLang)):
            if isinstance(flag, Literal) and flag.value is True and str(flag) != "true":
                self._shapes.remove((shape, SH.uniqueLang, flag))

    def _take_targets(self) -> dict[Node, list[tuple[URIRef, Node]]]:
        """Take the targets of SHACL Core off the shapes, and give those of each shape that is not deactivated."""
        targets: dict[Node, list[tuple[URIRef, Node]]] = {}
        for predicate in _TARGETS:
            for shape, target in list(self._shapes.subject_objects(predicate)):
                self._shapes.remove((shape, predicate, target))
                if self._shapes.value(shape, SH.deactivated) != Literal(True):
                    targets.setdefault(shape, []).append((predicate, target))
        return targets

    def _core_focus_nodes(self, shape: Node) -> set[Node]:
        nodes: set[Node] = set()
        for predicate, target in self._targets.get(shape, ()):
            nodes.update(self._targeted(predicate, target))
        return nodes

    def _targeted(self, predicate: URIRef, target: Node) -> Iterable[Node]:
        if predicate == SH.targetNode:
            return [target]
        if predicate == SH.targetSubjectsOf:
            return self._data.subjects(target)
        if predicate == SH.targetObjectsOf:
            return self._data.objects(None, target)
        members = []
        for subclass in self._data.transitive_subjects(RDFS.subClassOf, target):
            members += [node for node in self._data.subjects(RDF.type, subclass) if not self._is_field(node)]
        return members

    def _is_field(self, node: Node) -> bool:
        """Whether the node is a parameter or a type variable, whose rdf:type is not class membership."""
        if (None, _PARAMETER, node) in self._data:
            return True
        if not isinstance(node, BNode):
            return False
        return (None, _GENERIC_PARAMETER, node) in self._data or (None, RDF.type, node) in self._data

    def _run(self, targets: list[tuple[Node, Node]]) -> list[ReportedResult]:
        """Run pySHACL, with each of these shapes on the node that is paired with it."""
        for shape, node in targets:
            self._shapes.add((shape, SH.targetNode, node))
        is_advanced = (None, SH.expression, None) in self._shapes or (None, None, SH.SPARQLFunction) in self._shapes
        with self._running_pyshacl():
            _, report, _ = pyshacl.validate(
                self._data,
                shacl_graph=self._shapes,
                advanced=is_advanced,
                inplace=True,
                max_validation_depth=DEEPEST_SHAPES,
            )
        self._shapes.remove((None, SH.targetNode, None))

        # Some failures are not raised, but given in place of the report.
        if not isinstance(report, Graph):
            raise self._malformed(report)
        return read_report(report)

    @contextmanager
    def _running_pyshacl(self) -> Iterator[None]:
        """Keep pySHACL quiet, note whether it gave up on a recursion, and turn its errors into ours."""
        logging.disable(logging.ERROR)
        try:
            with warnings.catch_warnings(record=True, action="always", category=ShapeRecursionWarning) as caught:
                yield
        except Exception as error:  # pySHACL passes on whatever a malformed shape leads to.
            raise self._malformed(error) from None
        finally:
            logging.disable(logging.NOTSET)
        if any(warning.category is ShapeRecursionWarning for warning in caught):
            self._is_cut_short = True

    def _malformed(self, failure: object) -> InputError:
        cause = str(getattr(failure, "message", failure)).partition("\nFor reference")[0]
        if "too deep" in cause:
            return InputError(f"shapes nest over {DEEPEST_SHAPES} deep, or in a cycle.", self._files)
        return InputError(f"a shape is malformed: {cause}", self._files)

    def _recursion_warning(self) -> ShapeResult:
        """A warning about one shape that holds itself, a named one if possible."""
        recursive = [node for node in self._shapes.subjects(unique=True) if node in self._shapes.objects(node, _HOLDS)]
        shape = from_rdflib(min(recursive, key=lambda node: (isinstance(node, BNode), str(node))))
        cause = "leads back to itself, which SHACL leaves undefined. It was followed for a few steps only."
        return ShapeResult("warning", shape, cause, {}, shape, "Node", is_remark=True)


def _data_graph(data: bytes) -> Graph:
    """The data, with parents and equivalent classes also stated by rdfs:subClassOf, which alone SHACL follows."""
    # rdflib warns, with a traceback, of each literal that it cannot convert.
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)
    graph = rdflib_graph(quads(data))
    for lower, upper in list(graph.subject_objects(_PARENT | OWL.equivalentClass | ~OWL.equivalentClass)):
        graph.add((lower, RDFS.subClassOf, upper))
    return graph
