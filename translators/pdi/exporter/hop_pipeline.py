"""A Hop pipeline's source under Kettle's names, for a flow that has a step of Hop's own."""

from flowkb.kb.xlm.markup import parse_markup
from flowkb.translators.context import Context
from flowkb.translators.pdi.elements import PdiElement, document
from flowkb.translators.pdi.vocabulary import ENGINE


def as_transformation(text: str, context: Context) -> str:
    """The pipeline as a transformation. Hop says transform where Kettle says step."""
    root = PdiElement(parse_markup(text, context.file))
    for step in root.all("transform"):
        if mappings := context.dictionary.native(step.text("type"), ENGINE):
            step.set("type", mappings[0].name)
    for element in root.walk():
        element.tag.name = element.tag.name.replace("transform", "step").replace("pipeline_", "trans_")
    root.tag.name = "transformation"
    context.note("Hop-specific steps are written unchanged. PDI may lack them, or read them differently.")
    return document(root.tag)
