"""The jobs that plan, assemble, validate and preview flows.

`question` is a request's fields, as keyword arguments of `flowkb.plan`. Among its `options`, a key with a point in it
is for a step, and any other is a `:name` parameter, which only a program or a preview takes.
"""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import flowkb
from flowkb.web.replies import JSON, cell_text, ignore_note, json_reply
from flowkb.web.workers import RefusalError, Reply

if TYPE_CHECKING:
    from flowkb import Store

Arguments = dict[str, Any]

MEDIA_TYPES = {"program": "text/x-python", "xlm": "application/xml", "json": JSON, "turtle": "text/turtle"}
_EXTENSIONS = {"xlm": ".xlm", "json": ".json", "turtle": ".ttl"}
_JOIN = "urn:flowkb:ns#join"
#: The data types of options that could name a file or a URL.
_TEXT_TYPES = ("string", "binary", "path")


def plan(store: "Store", question: Arguments) -> Reply:
    """The plans for a question."""
    question["options"] = _step_options(question["options"])
    return Reply(200, JSON, flowkb.plan(store, **question).to_json())


def explore(store: "Store", question: Arguments) -> Reply:
    """What else is within reach of a goal."""
    return Reply(200, JSON, flowkb.explore(store, **question).to_json())


def assemble(store: "Store", question: Arguments, format: str) -> Reply:
    """One plan's flow, in an encoding of xLM or as the program for an engine."""
    options = _step_options(question["options"])
    flow = flowkb.assemble(_picked_plan(store, question, options), options=options)
    parameters = _parameters(question["options"])
    if format not in _EXTENSIONS:
        program = flowkb.generate(store, flow, engine=format, options=parameters, on_note=ignore_note)
        return Reply(200, MEDIA_TYPES["program"], program)
    if parameters:
        name = next(iter(parameters))
        raise RefusalError(400, f"A flow leaves :{name} open. Only a program or a preview takes its value.")
    return Reply(200, MEDIA_TYPES[format], flowkb.to_xlm(flow, format=format, on_note=ignore_note))


def cwl(store: "Store", question: Arguments) -> Reply:
    """One plan as a CWL workflow, with the template of its inputs."""
    options = _step_options(question["options"])
    flow = flowkb.assemble(_picked_plan(store, question, options), options=options)
    return json_reply(asdict(flowkb.to_cwl(store, flow, on_note=ignore_note)))


def preview(store: "Store", question: Arguments, most_rows: int) -> Reply:
    """The first rows of one plan."""
    picked, run = previewed_run(store, question, most_rows)
    rows = []
    for row in run:
        rows.append([cell_text(value) for value in row])
    notes = plan_notes(picked)
    return json_reply({"columns": run.table.column_names, "rows": rows, "meaning": picked.meaning, "notes": notes})


def previewed_run(store: "Store", question: Arguments, most_rows: int) -> "tuple[flowkb.Plan, flowkb.Run]":
    """The plan that the question picks, and a run of it that writes nothing.

    The flow is planned here, so it has only the catalogue's paths and URLs, and a request can set no other.
    """
    picked = _picked_plan(store, question, {})
    options = _without_sink_options(picked, question["options"])
    _refuse_text_options(picked, options)
    if step_options := _step_options(options):
        # A question's totals and notes may depend on its options.
        picked = _picked_plan(store, question, step_options)
        _refuse_text_options(picked, options)
    flow = flowkb.assemble(picked, options=step_options)
    run = flowkb.run(store, flow, engine="duckdb", options=_parameters(options), preview=most_rows, counts=False)
    return picked, run


def plan_notes(picked: "flowkb.Plan") -> list[str]:
    """What a reader must know to trust the plan's numbers."""
    totals = [f"{total}." for total in picked.totals]
    return [*totals, *picked.notes, *picked.warnings]


def validate(store: "Store", content: str, format: str, strict: bool) -> Reply:
    """The findings on a document. It is checked as a temporary file, whose folder is kept out of the reply."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"document{_EXTENSIONS[format]}")
        file.write_bytes(content.encode(errors="replace"))
        try:
            report = flowkb.validate(store, file, strict=strict)
        except flowkb.InputError as error:
            raise RefusalError(400, str(error).replace(error.file or str(file), file.name)) from None

    findings = []
    for finding in report.findings:
        if finding.file and file.name in finding.file:
            findings.append(replace(finding, file=file.name))
        else:
            findings.append(finding)
    return Reply(200, JSON, replace(report, findings=tuple(findings)).to_json())


def _picked_plan(store: "Store", question: Arguments, step_options: Arguments) -> "flowkb.Plan":
    """The plan that the question picks, or the one that needs no pick. Else it raises MeaningError or NoPlanError."""
    arguments: Arguments = {**question, "options": step_options}
    return flowkb.choose_plan(store, **arguments, break_ties=True)


def _without_sink_options(picked: "flowkb.Plan", options: Arguments) -> Arguments:
    """The options less those of the plan's sink, which a preview does not write to."""
    sink_prefixes = tuple(f"{step.id}." for step in picked.steps if not step.adds and step.pe != _JOIN)
    return {key: value for key, value in options.items() if not key.startswith(sink_prefixes)}


def _refuse_text_options(picked: "flowkb.Plan", options: Arguments) -> None:
    """Refuse an option by which a request could make a preview read something of its own choosing."""
    permitted = set()
    for step in picked.steps:
        for label, data_type in step.option_types.items():
            if step.pe == _JOIN or data_type not in _TEXT_TYPES:
                permitted.add(f"{step.id}.{label}")

    for key, value in options.items():
        is_parameter = "." not in key
        reads_environment = "${" in str(value)
        if reads_environment or not (is_parameter or key in permitted):
            cause = "Text could name a file, a URL or a variable, so only the catalogue can give it"
            raise RefusalError(
                403, f"A preview cannot set {key}. {cause}. Download the flow to run it with that setting."
            )


def _step_options(options: Arguments) -> Arguments:
    return {key: value for key, value in options.items() if "." in key}


def _parameters(options: Arguments) -> Arguments:
    return {key: value for key, value in options.items() if "." not in key}
