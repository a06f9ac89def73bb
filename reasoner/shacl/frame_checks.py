"""The checks of a Window's frame, which needs a parser and so has no shape."""

from collections.abc import Iterator

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Name, Term
from flowkb.kb.xlm import conventions, frames
from flowkb.kb.xlm.model import Node
from flowkb.kb.xlm.params import Reading, is_agnostic, read_params


def frame_misfits(node: Node, dictionary: Dictionary) -> Iterator[str]:
    """The rest of a sentence about the node, if it is a Window with a frame that a run would refuse."""
    operation = dictionary.operation(node.optype)
    if operation is None or operation.name != "Window":
        return
    by_ptype: dict[str, list[Reading]] = {"frame": [], "sort_key": [], "aggregation": []}
    for reading in read_params(node, dictionary):
        if reading.ptype and reading.ptype.name in by_ptype and is_agnostic(reading.param, dictionary):
            by_ptype[reading.ptype.name].append(reading)

    expressions = [reading.param.expression for reading in by_ptype["frame"]]
    texts = [conventions.unquote(expression.rightop or expression.leftop) for expression in expressions]
    keys = [key for key in _terms(by_ptype["sort_key"]) if not isinstance(key, Constant)]
    try:
        if frame := frames.only_frame(texts):
            frames.check_sort_keys(frame, [_declared_type(node, key, dictionary) for key in keys])
            frames.check_functions(_terms(by_ptype["aggregation"]), dictionary)
    except InputError as error:
        yield f"cannot run: {error.message}"


def _terms(readings: list[Reading]) -> list[Term]:
    return [term for reading in readings for term in reading.terms]


def _declared_type(node: Node, key: Term, dictionary: Dictionary) -> str:
    """The data type of a sort key that is one of the node's input attributes. It is empty where only a run knows it."""
    for schema in node.inputs:
        for attribute in schema.attributes:
            if key == Name(attribute.name):
                data_type = dictionary.data_type(attribute.type) or ""
                return "" if data_type == conventions.ANY_DATA_TYPE else data_type
    return ""
