"""What a node is to its flow. A run and a rewrite must agree on this, so both ask here."""

from collections.abc import Sequence

from flowkb.kb.catalogue.model import PE, Catalogue
from flowkb.kb.catalogue.names import fold
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Node, value_of
from flowkb.kb.xlm.structure import Structure

READS = ("FileInput", "TableInput", "FlowInput")
WRITES = ("FileOutput", "TableOutput", "FlowOutput")
PROJECTIONS = ("Project", "Rename", "AttributeAddition")
#: The sinks that keep no rows, and tell the user of them.
REPORTS = ("Abort", "Log")
#: The connectors that decide whether what follows them runs.
GATES = ("BlockingConnector", "ConditionalConnector")


class Roles:
    """Answers questions about a node from its operation in the dictionary and its PE in the catalogue."""

    def __init__(self, catalogue: Catalogue, dictionary: Dictionary) -> None:
        self._catalogue = catalogue
        self._dictionary = dictionary

    def operation(self, node: Node) -> str:
        """The dictionary's name for the node's operation, or else its optype as written."""
        entry = self._dictionary.operation(node.optype)
        return entry.name if entry else node.optype

    def pe(self, node: Node) -> PE | None:
        return self._catalogue.pes.get(value_of(node.properties, conventions.PE) or "")

    def is_sink(self, node: Node) -> bool:
        if self.operation(node) in (*WRITES, *REPORTS):
            return True
        pe = self.pe(node)
        return bool(pe and pe.sink)

    def is_gate(self, node: Node) -> bool:
        return self.operation(node) in GATES

    def is_row_wise(self, node: Node) -> bool:
        """Whether what the node gives for a row depends on that row alone."""
        if self.operation(node) != conventions.USER_DEFINED:
            return self.operation(node) in ("Filter", "Tokenizer", *PROJECTIONS)
        pe = self.pe(node)
        if pe is None or not pe.inputs:
            return False
        return not (pe.holistic or pe.clears or pe.sink)

    def keeps_order(self, node: Node) -> bool:
        """Whether a sort before the node still holds after it, if it has one input."""
        passes_rows_on = self.operation(node) in ("Checkpoint", "Connector", *GATES, *conventions.ROUTING)
        return passes_rows_on or self.is_row_wise(node)

    def shown(self, structure: Structure) -> int | None:
        """The place of the node whose rows are the result of a flow that reaches no sink."""
        nodes = structure.flow.nodes
        last_end = None
        for place, node in enumerate(nodes):
            if place in structure.idle:
                continue
            is_end = not structure.consumers(place)
            pe = self.pe(node)
            # A plan with constraints may go on after a tool that has no outputs.
            is_on_the_way = pe is not None and pe.tool and not is_end
            if self.is_sink(node) and not is_on_the_way:
                return None
            if is_end:
                last_end = place
        return last_end

    def place_of(self, name: str, nodes: Sequence[Node], file: str | None) -> int:
        """The place of the node that a user means: by its name, spelt as loosely as any other name, or as `sink`."""
        # The strictest test that just one node passes decides.
        tests = (
            lambda node: node.name == name,
            lambda node: node.name.casefold() == name.casefold(),
            lambda node: fold(node.name) == fold(name),
            lambda node: name == "sink" and self.is_sink(node),
        )
        for test in tests:
            matching = [place for place, node in enumerate(nodes) if test(node)]
            if len(matching) == 1:
                return matching[0]
        names = [node.name for node in nodes]
        hint = did_you_mean(near_spellings(name, names)) or f" It has {listing(names)}."
        subject = "the flow" if file else "The flow"
        raise InputError(f"{subject} has no node called {name!r}.{hint}", file)
