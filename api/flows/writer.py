"""Writing a flow: in an encoding of xLM, as a script in another language, or as the program for an engine.

The name of the format says which. `xlm`, `json` and `turtle` are encodings; `sql`, `pig`, `ktr`, `kjb` and
`cwl` are languages; `py` is the program for the flow's own engines; and any other name is taken for an engine's.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from flowkb.api.arguments import File, as_texts
from flowkb.api.flows.notes import report_notes
from flowkb.api.flows.parameters import check_parameters_used, still_to_set
from flowkb.api.flows.reader import as_flow, require_flow
from flowkb.api.outputs import nearest_guard, store_guard
from flowkb.api.store import Store, open_store
from flowkb.kb.errors import InputError, listing
from flowkb.kb.files import read_file, write_file
from flowkb.kb.sources.source import SourceFile
from flowkb.kb.vocabulary import PACKAGE
from flowkb.kb.xlm.json_encoding import flow_to_json
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.passwords import hide_passwords
from flowkb.kb.xlm.paths import move_flow
from flowkb.kb.xlm.xml_encoding import flow_to_xml
from flowkb.translators.languages import LANGUAGES, format_of


def _flow_to_turtle(flow: Flow) -> str:
    """The flow in Turtle, which is the only encoding that waits for an RDF library to be imported."""
    from flowkb.kb.xlm.to_turtle import flow_to_turtle

    return flow_to_turtle(flow)


_ENCODERS = {"xlm": flow_to_xml, "json": flow_to_json, "turtle": _flow_to_turtle}
_FORMAT_ALIASES = {"xml": "xlm", "ttl": "turtle", "rdf": "turtle", "pdi": "ktr", "piglatin": "pig"}
#: A language is not listed here, since its extension is its name.
_FORMAT_BY_EXTENSION = {".xlm": "xlm", ".xml": "xlm", "": "xlm", ".json": "json", ".ttl": "turtle", ".py": "py"}


@dataclass(frozen=True)
class _RenderedFlow:
    #: The text of each file, by its name. Only a job and a CWL workflow have more than one.
    files: dict[str, str]
    notes: list[str]


def write_flow(
    flow: Flow,
    file: File,
    *,
    format: str | None = None,
    store: Store | None = None,
    dialect: str | None = None,
    options: Mapping[str, object] | None = None,
    on_note: Callable[[str], None] | None = None,
) -> None:
    """Write the flow in any format of `translate`, or as kjb: by default, as the extension says.

    Its relative paths are changed to start from where it is written. The other arguments are those of `translate`.
    A job's transformations are written beside it, and so is the template of a CWL workflow's inputs, unless one has
    been filled in there. It replaces no registered file but one that holds a flow.
    """
    path = Path(file)
    format = format or _format_from_extension(path)
    _refuse_to_replace_catalogue(path)
    rendered = _render(store, require_flow(flow), format, path, dialect, as_texts(options))

    # All files are checked before any is written, so that a refusal leaves no half of a job.
    guard = store_guard(store) if store else nearest_guard(Path.cwd())
    for name in rendered.files:
        guard.check(path.with_name(name), is_flow=_canonical_format(format) in _ENCODERS)
    if _canonical_format(format) == "cwl":
        rendered = _without_unwanted_template(rendered, path)
    for name, text in rendered.files.items():
        write_file(path.with_name(name), text.encode())
    report_notes(rendered.notes, on_note)


def translate(
    store: Store,
    flow: Flow | File,
    format: str,
    *,
    dialect: str | None = None,
    options: Mapping[str, object] | None = None,
    on_note: Callable[[str], None] | None = None,
) -> str:
    """The flow as text, with its relative paths starting from the working folder.

    The format is a language (sql, pig, ktr or cwl), an encoding as for `to_xlm`, or an engine as for `generate`.
    `dialect` is that of the SQL that is written. `options` maps `node.option`, or a parameter's name, to a value.
    `on_note` is called with each sentence that you should know of the export, as `Flow.notes` has those of an import.
    Without it, each is a UserWarning. It raises InputError if the language cannot say something.
    """
    if _canonical_format(format) == "kjb":
        raise InputError("A job is several files, so it cannot be printed as one text. Give -o.")
    imagined_file = Path("flow")
    rendered = _render(store, as_flow(store, flow, options), format, imagined_file, dialect, as_texts(options))
    report_notes(rendered.notes, on_note)
    return rendered.files[imagined_file.name]


def to_xlm(flow: Flow, *, format: str = "xlm", on_note: Callable[[str], None] | None = None) -> str:
    """The flow as text in xlm, json or turtle, with its relative paths starting from the working folder.

    A variable stands for each password. `on_note` is told which, as for `translate`.
    """
    hidden = hide_passwords(move_flow(require_flow(flow), Path.cwd()))
    encoder = _ENCODERS.get(_canonical_format(format))
    if encoder is None:
        raise InputError(f"A flow can be written as {listing(_ENCODERS, 'or')}, not as {format}.")
    text = encoder(hidden.flow)
    report_notes(hidden.notes, on_note)
    return text


def xml_schema() -> str:
    """The XML Schema of xLM."""
    return (PACKAGE / "kb" / "xlm" / "xlm.xsd").read_text(encoding="utf-8")


def _canonical_format(format: str) -> str:
    name = format.lower()
    return _FORMAT_ALIASES.get(name, name)


def _format_from_extension(path: Path) -> str:
    format = _FORMAT_BY_EXTENSION.get(path.suffix.lower()) or format_of(path.name)
    if format is None:
        known = ".xlm, .json, .ttl, .sql, .pig, .ktr, .kjb, .cwl or .py"
        raise InputError(
            f"the output format cannot be inferred from this extension. Use {known}, or give --to.", str(path)
        )
    return format


def _refuse_to_replace_catalogue(path: Path) -> None:
    """A flow and a catalogue can have one extension, so a slip of the Tab key could put one in the other's place."""
    if path.suffix.lower() not in (".ttl", ".json", ".cwl") or not path.is_file():
        return
    from flowkb.kb.sources.cwl.reader import is_tool
    from flowkb.kb.sources.document import read_document

    try:
        existing = read_document(SourceFile(path.name, read_file(path), str(path)))
    except InputError:
        return
    has_content = bool(existing.triples) or existing.kind != "rdf"
    if existing.kind == "cwl":
        has_content = is_tool(existing.text)
    if has_content and not existing.flows:
        raise InputError("this file describes something other than a flow. Remove it, or name another.", str(path))


def _without_unwanted_template(rendered: _RenderedFlow, path: Path) -> _RenderedFlow:
    """The workflow alone if it goes to a device, or if the template would replace one that the user has filled in."""
    from flowkb.translators.cwl.template import is_filled_in, template_name

    template = path.with_name(template_name(path.name))
    workflow = {path.name: rendered.files[path.name]}
    if path.exists() and not path.is_file():
        return _RenderedFlow(workflow, rendered.notes)
    if template.is_file() and is_filled_in(read_file(template).decode(errors="replace")):
        note = f"{template} has been filled in, so it is left as it is. Remove it to get a new template."
        return _RenderedFlow(workflow, [*rendered.notes, note])
    return rendered


def _render(
    store: Store | None, flow: Flow, format: str, path: Path, dialect: str | None, options: dict[str, str]
) -> _RenderedFlow:
    """The text that the flow is to have at `path`. Nothing is written yet."""
    canonical = _canonical_format(format)
    options = still_to_set(flow, options)
    if dialect and canonical != "sql":
        raise InputError("--dialect and --to-dialect are for SQL.")
    if canonical in LANGUAGES:
        return _render_script(store or open_store(), flow, canonical, path, dialect, options)
    if canonical in _ENCODERS:
        return _render_encoding(flow, canonical, path, options)
    engine = None if canonical == "py" else format
    return _render_program(store or open_store(), flow, engine, path, options)


def _render_encoding(flow: Flow, encoding: str, path: Path, options: dict[str, str]) -> _RenderedFlow:
    check_parameters_used(flow, options, used=())
    if options:
        raise InputError("--set is for writing a program or a script. A flow gets its options from `kb plan --set`.")
    hidden = hide_passwords(move_flow(flow, path.absolute().parent.resolve()))
    return _RenderedFlow({path.name: _ENCODERS[encoding](hidden.flow)}, hidden.notes)


def _render_script(
    store: Store, flow: Flow, language: str, path: Path, dialect: str | None, options: dict[str, str]
) -> _RenderedFlow:
    # The translators and the compiler are imported only when they are needed, which `kb plan -o` never does.
    from flowkb.api.flows.script_export import export_script

    script = export_script(store, flow, language, path, dialect, options)
    return _RenderedFlow(script.files, script.notes)


def _render_program(store: Store, flow: Flow, engine: str | None, path: Path, options: dict[str, str]) -> _RenderedFlow:
    from flowkb.api.runs import generate

    notes: list[str] = []
    folder = path.absolute().parent.resolve()
    text = generate(store, flow, engine=engine, folder=folder, options=options, on_note=notes.append)
    return _RenderedFlow({path.name: text}, notes)
