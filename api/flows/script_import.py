"""Reading a script in SQL, PigLatin, PDI or Hop as a flow."""

from dataclasses import replace
from pathlib import Path

from flowkb.api.flows.parameters import ParameterValues, check_parameters_used, environment_variables, open_parameters
from flowkb.api.flows.script_errors import errors_located_in
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.files import read_file
from flowkb.kb.sources.text import decode
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.params import read_params
from flowkb.reasoner.subsumption import Subsumption
from flowkb.translators.context import Context
from flowkb.translators.languages import LANGUAGES
from flowkb.translators.originals import foreign_nodes


def import_script(
    store: Store, path: Path, format: str, tables: Path | None, dialect: str | None, options: dict[str, str]
) -> Flow:
    """The flow that the script means. It records which parameters the script took, and notes what was not kept."""
    language = LANGUAGES[format]
    if not language.reader:
        cause = f"flowkb writes a flow as {language.title}, but does not read one. To plan with a tool, register it."
        raise InputError(cause, str(path))
    folder = path.absolute().parent.resolve()
    parameters = ParameterValues(options)
    snapshot = current_snapshot(store)
    data_type_of = Subsumption(snapshot.catalogue).data_type
    context = Context(
        snapshot.catalogue,
        str(path),
        folder,
        parameters,
        dialect,
        tables,
        root=snapshot.root,
        data_type_of=data_type_of,
    )
    with errors_located_in(str(path)):
        text = decode(read_file(path, language.largest), str(path))
        flow = language.read(text, context)
    _check_expressions(flow, context.dictionary, path)

    notes = (*_engine_specific_notes(flow), *context.notes)
    flow = replace(flow, folder=folder, file=str(path), notes=notes, parameters=parameters.requested)
    # What the script has left open may still get its value from whoever runs or exports the flow.
    usable = {*parameters.requested, *open_parameters(flow), *environment_variables(flow)}
    check_parameters_used(flow, options, usable)
    return flow


def _check_expressions(flow: Flow, dictionary: Dictionary, path: Path) -> None:
    """Refuse an expression that could not be read back. xLM's cannot nest as deep as a script's."""
    for node in flow.nodes:
        for param in read_params(node, dictionary):
            if param.fault:
                cause = f"a flow cannot hold an expression of {node.name!r}: {param.fault}"
                raise InputError(cause, str(path), node.line)


def _engine_specific_notes(flow: Flow) -> list[str]:
    notes = []
    for node in foreign_nodes(flow):
        reason = conventions.settings(node)[conventions.REASON]
        notes.append(f"{node.name!r} is specific to {node.engine}, so it cannot be run or translated. {reason}")
    return notes
