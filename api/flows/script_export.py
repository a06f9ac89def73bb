"""Writing a flow as a script in SQL, PigLatin, PDI or CWL."""

from dataclasses import dataclass
from pathlib import Path

from flowkb.api.flows.parameters import ParameterValues, check_parameters_used, node_options, parameter_options
from flowkb.api.flows.script_errors import errors_located_in
from flowkb.api.flows.validity import require_valid
from flowkb.api.outputs import check_sinks
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.errors import InputError
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.passwords import hide_passwords, refuse_given_passwords
from flowkb.kb.xlm.paths import move_flow
from flowkb.relational.flow_settings import with_settings
from flowkb.translators.context import Context
from flowkb.translators.languages import LANGUAGES


@dataclass(frozen=True)
class ExportedScript:
    #: The text of each file, by its name: a job's transformations or a workflow's template, and last the script itself.
    files: dict[str, str]
    notes: list[str]


def export_script(
    store: Store, flow: Flow, format: str, path: Path, dialect: str | None, options: dict[str, str]
) -> ExportedScript:
    """The script that is to be kept at `path`. The flow must be valid, and its sinks must replace no guarded data."""
    language = LANGUAGES[format]
    snapshot = current_snapshot(store)
    catalogue = snapshot.catalogue
    if not language.writer:
        raise InputError(f"flowkb reads {language.title}, but does not write it. Write a .ktr, which Hop imports.")
    flow = with_settings(flow, node_options(options), catalogue)
    require_valid(store, flow, "The flow is not valid, so it cannot be translated.")
    check_sinks(store, flow)

    parameters = ParameterValues(parameter_options(options))
    context = Context(catalogue, str(path), path.absolute().parent.resolve(), parameters, dialect, root=snapshot.root)
    hidden = hide_passwords(flow)
    refuse_given_passwords(hidden.flow, options)
    if language.has_variables:
        for note in hidden.notes:
            context.note(note)
    with errors_located_in(flow.file):
        text = language.write(move_flow(hidden.flow, context.folder), context)
    check_parameters_used(flow, parameters, parameters.requested)
    return ExportedScript({**context.beside, path.name: text}, context.notes)
