"""A flow in plain English: a summary, and then a numbered paragraph for each node.

A node's first sentence is its operation's *phrase* (xlm:phrase in the dictionary), such as
`keeps the rows where {filter_cond}`. A *blank* in braces is filled with the params of that ptype, or with the node's
neighbours or attributes. A part in square brackets is left out if one of its blanks cannot be filled.
"""

import re
import textwrap

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.names import Names
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.drawing.captions import node_settings
from flowkb.kb.drawing.setting_sentences import setting_sentences
from flowkb.kb.errors import listing, with_article
from flowkb.kb.xlm import conventions, templates
from flowkb.kb.xlm.model import Flow, Node, Trait, value_of
from flowkb.kb.xlm.structure import Structure, Subflow, sent_schemata

#: The texts of a node's params and settings, by logical ptype.
Captions = dict[str, list[str]]

_WIDTH = 100
_BLANK = re.compile(r"\{(\w+)\}")
_BLANK_FOR_FEEDERS = re.compile(r"\{(?:first|rest|all)\}")
_OPTIONAL_PART = re.compile(r"\[([^]]*)\]")
_COMPARISON = re.compile(r" (<=|>=|<>|!=|==|=|<|>) ")
_COMPARISON_WORDS = {
    "<>": "is not",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
}
#: The words for those values of a ptype that do not read well in a phrase.
_VALUE_WORDS = {
    ("split_method", "copy"): "copying",
    ("split_method", "hash"): "a hash",
    ("split_method", "range"): "ranges",
    ("split_method", "round_robin"): "round robin",
    ("transfer", "pipeline"): "a pipeline",
    ("transfer", "storage"): "temporary storage",
}


def to_prose(flow: Flow, dictionary: Dictionary, catalogue: Catalogue, names: Names) -> str:
    structure = Structure(flow)
    subflows = structure.subflows(dictionary)
    order = structure.order_by(subflows)
    subflow_of = {}
    for subflow in subflows:
        subflow_of.update(dict.fromkeys(subflow.nodes, subflow))
    narrator = _Narrator(structure, dictionary, catalogue, names)

    summary = [_summary(flow, subflows), *_requirements(flow.properties + flow.resources)]
    lines = textwrap.wrap(" ".join(summary), _WIDTH)
    number_width = len(str(len(order)))
    previous: int | None = None
    for number, place in enumerate(order, 1):
        if previous is None:
            lines.append("")
        if len(subflows) > 1 and (previous is None or subflow_of.get(place) is not subflow_of.get(previous)):
            if previous is not None:
                lines.append("")
            lines.append(_heading(subflow_of.get(place)))
        lines += _paragraph(f"{number:{number_width}}. ", narrator.sentences(place, previous))
        previous = place
    return "\n".join([*lines, ""])


def _paragraph(lead: str, sentences: list[str]) -> list[str]:
    return textwrap.wrap(
        " ".join(sentences),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _summary(flow: Flow, subflows: list[Subflow]) -> str:
    """A sentence such as `sales is a physical hybrid flow of 9 nodes in 2 subflows, on pig and sql.`"""
    all_engines = dict.fromkeys(subflow.engine for subflow in subflows)
    engines = [engine for engine in all_engines if engine != AGNOSTIC]
    is_logical = AGNOSTIC in all_engines
    level = "logical" if is_logical else "physical"

    if len(engines) > 1:
        kind = "hybrid flow"
    elif len(subflows) > 1:
        kind = "multi-flow"
    else:
        kind = "flow"

    size = "1 node" if len(flow.nodes) == 1 else f"{len(flow.nodes)} nodes"
    sentence = f"{flow.metadata.name or 'This'} is a {level} {kind} of {size}"
    if len(subflows) > 1:
        sentence += f" in {len(subflows)} subflows"
    if engines and is_logical:
        sentence += f", partly on {listing(engines)}"
    elif engines:
        sentence += f", on {listing(engines)}"
    return sentence + "."


def _heading(subflow: Subflow | None) -> str:
    if subflow is None:
        return "Between subflows:"
    if subflow.engine == AGNOSTIC:
        return f"In {subflow.name}:"
    if subflow.engine == subflow.name:
        return f"On {subflow.name}:"
    return f"In {subflow.name}, on {subflow.engine}:"


class _Narrator:
    """Writes the sentences about each node of one flow."""

    def __init__(self, structure: Structure, dictionary: Dictionary, catalogue: Catalogue, names: Names) -> None:
        self._structure = structure
        self._nodes = structure.flow.nodes
        self._dictionary = dictionary
        self._catalogue = catalogue
        self._names = names

    def sentences(self, place: int, previous: int | None) -> list[str]:
        """The paragraph about a node. `previous` is the node of the paragraph before it."""
        node = self._nodes[place]
        sentences = self._what_it_does(place, previous)
        if node.implementation:
            sentences.append(f"It uses the implementation '{node.implementation}'.")
        term = self._catalogue.terms.get(value_of(node.properties, conventions.PE) or "")
        if term and term.description:
            sentences.append(f"({term.description})")
        sentences += _requirements(node.properties + node.resources)
        cut_off = [self._nodes[link.target].name for link in self._structure.leaving[place] if not link.enabled]
        if cut_off:
            sentences.append(f"Its edge to {listing(cut_off)} is disabled.")
        if node.is_operator and not self._structure.consumers(place) and _attributes(node):
            sentences.append(f"The result has {_attributes(node)}.")
        return sentences

    def _what_it_does(self, place: int, previous: int | None) -> list[str]:
        """The node's first sentence, and more for any settings that its phrase leaves out."""
        node = self._nodes[place]
        operation = self._dictionary.operation(node.optype)
        phrase = operation.phrase if operation else ""
        settings = node_settings(node, self._dictionary)
        pe = value_of(node.properties, conventions.PE)
        is_pe_call = bool(pe) and node.optype == conventions.USER_DEFINED

        left_out: Captions = {}
        if settings.get("limit") == ["1"]:
            phrase = phrase.replace("{limit} rows", "row")
            del settings["limit"]
        if pe and (is_pe_call or conventions.OPTION in settings):
            action = _pe_action(node, self._names.short(pe), settings)
        elif action := _filled(phrase, self._values_of_blanks(place, settings)):
            told = {*_BLANK.findall(phrase), conventions.CONNECTION, conventions.OUTPUT}
            left_out = {ptype: texts for ptype, texts in settings.items() if ptype not in told}
        else:
            action = _unexplained(node)
            left_out = settings

        feeders = [link.source for link in self._structure.feeders(place)]
        if feeders and feeders != [previous] and not _BLANK_FOR_FEEDERS.search(phrase):
            feeder_names = listing(self._nodes[feeder].name for feeder in feeders)
            action = f"takes the rows of {feeder_names}, and {action}"
        is_source = not feeders and not node.is_operator and not is_pe_call
        if is_source and _attributes(node):
            if phrase.startswith("reads "):
                action += f", which has {_attributes(node)}"
            else:
                action += f". Each row has {_attributes(node)}"
        return [f"{node.name} {action}.", *setting_sentences(left_out)]

    def _values_of_blanks(self, place: int, settings: Captions) -> dict[str, str]:
        entering = self._structure.feeders(place)
        if not entering:
            # A connector's edges may carry no rows, and only say what comes first.
            entering = [link for link in self._structure.entering[place] if link.enabled]
        feeders = [self._nodes[link.source].name for link in entering]
        followers = [self._nodes[link.target].name for link in self._structure.leaving[place] if link.enabled]

        values = {ptype: _params_in_words(ptype, texts) for ptype, texts in settings.items()}
        values["first"] = listing(feeders[:1])
        values["rest"] = listing(feeders[1:])
        values["all"] = listing(feeders)
        values["next"] = listing(followers)
        values["gives"] = _attributes(self._nodes[place])
        return values


def _filled(phrase: str, values: dict[str, str]) -> str:
    """The phrase with its blanks filled, or nothing if one that it needs has no value."""

    def can_be_filled(text: str) -> bool:
        return all(values.get(name) for name in _BLANK.findall(text))

    def kept(part: re.Match[str]) -> str:
        return part[1] if can_be_filled(part[1]) else ""

    phrase = _OPTIONAL_PART.sub(kept, phrase)
    if not can_be_filled(phrase):
        return ""
    return _BLANK.sub(lambda blank: values[blank[1]], phrase)


def _pe_action(node: Node, pe_name: str, settings: Captions) -> str:
    """Words such as `runs the PE geocode on address to get latitude and longitude`."""
    inputs = [text.partition(" := ")[2] for text in settings.get(conventions.INPUT, ())]
    outputs = [text.partition(" := ")[0] for text in settings.get(conventions.OUTPUT, ())]
    clauses = {
        " on ": listing(dict.fromkeys(inputs)),
        ", with ": listing(settings.get(conventions.OPTION, ())),
    }
    action = "runs its PE" if pe_name == node.name else f"runs the PE {pe_name}"
    for lead, items in clauses.items():
        if items:
            action += lead + items
    if outputs:
        comma = "," if conventions.OPTION in settings else ""
        action += f"{comma} to get {listing(outputs)}"
    return action


def _unexplained(node: Node) -> str:
    """The words for a node whose operation has no phrase that can be filled."""
    return f"is {with_article(node.optype or 'node')}"


def _params_in_words(ptype: str, texts: list[str]) -> str:
    if ptype == "join_cond":
        return " and ".join(_condition_in_words(text, equality="equals") for text in texts)
    if ptype.endswith("_cond"):
        return " and ".join(map(_condition_in_words, texts))
    if ptype == "route":
        return listing(map(_route_in_words, texts))
    if ptype == "rename":
        return listing(map(_renaming_in_words, texts))
    if ptype == "sort_key":
        return ", then ".join(map(_ordering_in_words, texts))
    if ptype == "token":
        attribute, _, text = texts[0].partition(" := ")
        return f"{attribute} of {text}"
    if ptype == "token_number":
        return texts[0].partition(" := ")[0]
    return listing(_VALUE_WORDS.get((ptype, text), text.replace(" := ", " = ", 1)) for text in texts)


def _ordering_in_words(ordering: str) -> str:
    """`age desc nulls first` as `age (descending, nulls first)`. An ascending order needs no mention."""
    key = re.sub(" nulls (?:first|last)$", "", ordering)
    nulls = ordering.removeprefix(key).strip()
    remarks = []
    if key.endswith(" desc"):
        remarks.append("descending")
    if nulls:
        remarks.append(nulls)
    key = re.sub(" (?:asc|desc)$", "", key)
    return f"{key} ({', '.join(remarks)})" if remarks else key


def _route_in_words(route: str) -> str:
    target, _, condition = route.partition(" := ")
    return f"to {target} where {_condition_in_words(condition)}"


def _renaming_in_words(renaming: str) -> str:
    """`new := old` as `old to new`."""
    names = re.split(" :?= ", renaming, maxsplit=1)
    return " to ".join(reversed(names))


def _condition_in_words(condition: str, equality: str = "is") -> str:
    """The condition with its comparison as words, if it has just one."""
    parts = _COMPARISON.split(condition)
    if len(parts) != 3:
        return condition
    left, comparison, right = parts
    is_inside_literal = left.count("'") % 2 == 1
    if is_inside_literal:
        return condition
    return f"{left} {_COMPARISON_WORDS.get(comparison, equality)} {right}"


def _requirements(traits: tuple[Trait, ...]) -> list[str]:
    """One sentence for all the requirements among the traits, or none if there are none."""
    conditions = []
    for trait in traits:
        if trait.ptype == "requirement":
            conditions.append(_condition_in_words(templates.written(trait.expression)))
    if not conditions:
        return []
    return [f"It requires that {listing(conditions)}."]


def _attributes(node: Node) -> str:
    """The names of the attributes that the node sends, as a sentence lists them."""
    names = []
    for schema in sent_schemata(node):
        names += [attribute.name for attribute in schema.attributes]
    return listing(dict.fromkeys(names))
