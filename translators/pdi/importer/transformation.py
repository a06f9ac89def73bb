"""A transformation, or one of Hop's pipelines, as a flow."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from flowkb.kb.errors import InputError, listing
from flowkb.kb.xlm.markup import parse_markup
from flowkb.kb.xlm.model import Flow
from flowkb.relational.algebra import Algebra
from flowkb.relational.to_xlm import to_flow
from flowkb.translators.context import Context
from flowkb.translators.originals import keeping
from flowkb.translators.pdi.elements import PdiElement, document
from flowkb.translators.pdi.importer.graph_reader import StepGraphReader
from flowkb.translators.pdi.importer.step import Transformation
from flowkb.translators.pdi.secrets import scrub
from flowkb.translators.pdi.variables import PdiVariables

#: By the name of the file's root.
_FORMATS = {"transformation": "ktr", "pipeline": "hpl"}


def read(text: str, context: Context) -> Flow:
    root = scrubbed_root(text, context.file, context, *_FORMATS)
    flow = flow_of(root, context, Path(context.file))
    return keeping(flow, context, _FORMATS[root.tag.name], document(root.tag), is_scrubbed=True)


def scrubbed_root(text: str, file: str, context: Context, *root_names: str) -> PdiElement:
    """The file's root, which must have one of these names, with no password left in it."""
    root = PdiElement(parse_markup(text, file))
    if root.tag.name not in root_names:
        raise InputError(f"this starts with <{root.tag.name}>, and not with <{root_names[0]}>.", file, root.tag.line)
    if variables := scrub(root):
        context.note(f"No password is kept. A run reads {listing(variables)} from the environment.")
    return root


def flow_of(
    root: PdiElement,
    context: Context,
    file: Path,
    job_variables: Mapping[str, str] = {},
    taken_names: Collection[str] = (),
) -> Flow:
    """The flow of a parsed file. In a job, `taken_names` are those that the nodes of other entries have."""
    folder = file.absolute().parent.resolve()
    hop_project = _hop_project_of(folder) if root.tag.name == "pipeline" else None
    variables = _variables(root, context, folder, hop_project, job_variables)
    algebra = Algebra(context.dictionary, context.budget)
    algebra.reserve(element.tag.text for element in root.walk())
    ends = StepGraphReader(Transformation(root, context, algebra, variables, hop_project)).ends()
    name = root.text("info/name").strip() or file.stem
    return to_flow(name, ends, lambda column: column not in algebra.made_up, taken_names)


def _variables(
    root: PdiElement, context: Context, folder: Path, hop_project: Path | None, job_variables: Mapping[str, str]
) -> PdiVariables:
    path_defaults = {}
    if hop_project:
        path_defaults["PROJECT_HOME"] = os.path.relpath(hop_project, context.folder)
    defaults = {}
    for parameter in root.all("info/parameters/parameter"):
        if default := parameter.text("default_value"):
            defaults[parameter.text("name")] = default
    defaults.update(job_variables)
    return PdiVariables(context.given, defaults, context.budget, os.path.relpath(folder, context.folder), path_defaults)


def _hop_project_of(folder: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if (candidate / "project-config.json").exists():
            return candidate
    return folder
