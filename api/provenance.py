"""`kb run --provenance`: whether a file can take the record of a run (`run_record`), and when it is written."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from flowkb.api.run_record import PREFIXES, RunPlan, RunRecord
from flowkb.engines.runtime.lineage import Lineage
from flowkb.engines.runtime.program_run import ProgramRun
from flowkb.engines.scheduler import ScheduledPart
from flowkb.kb.errors import FlowkbError, InputError, RunError
from flowkb.kb.files import shown, write_file
from flowkb.kb.sparql.serialise import write_graph

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow

_FORMATS = {".ttl": "turtle", ".nt": "ntriples", ".jsonld": "json", ".rdf": "xml", "": "turtle"}


def plan_of_flow(flow: "Flow", root: Path) -> RunPlan:
    from flowkb.kb.xlm import conventions
    from flowkb.kb.xlm.json_encoding import flow_to_json
    from flowkb.kb.xlm.passwords import hide_passwords

    pes = {}
    for node in flow.nodes:
        pe = conventions.settings(node).get(conventions.PE)
        if pe:
            pes[node.name] = pe
    file = flow.folder / Path(flow.file).name if flow.file and flow.folder else None
    name = flow.metadata.name or (file.stem if file else "flow")
    content = flow_to_json(hide_passwords(flow).flow).encode(errors="replace")
    return RunPlan(name, _digest(content), root.resolve(), file, pes)


def plan_of_program(file: Path) -> RunPlan:
    content = file.read_bytes() if file.is_file() else os.fsencode(file)
    return RunPlan(file.stem, _digest(content), file.parent.resolve(), file)


@contextmanager
def recording(run: ProgramRun, schedule: Sequence[ScheduledPart], plan: RunPlan, file: Path) -> Iterator[None]:
    """Write the provenance of the run that takes place inside this. A file that cannot take it is refused first.

    A run that fails leaves the file as it was, like the outputs that it describes, unless some were published.
    """
    _check_file(file, plan)
    lineage = run.lineage = Lineage(run, plan.root)
    started = datetime.now(UTC)

    def write(has_succeeded: bool) -> None:
        lineage.note_end(has_succeeded)
        if has_succeeded or lineage.publications:
            triples = RunRecord(lineage, schedule, plan).triples(started, has_succeeded)
            text = write_graph(triples, _FORMATS[file.suffix.lower()], PREFIXES)
            write_file(file, f"{text}\n".encode())

    try:
        yield
    except BaseException:
        # The failure of the run is the one to report.
        with suppress(FlowkbError):
            write(has_succeeded=False)
        raise
    try:
        write(has_succeeded=True)
    except InputError as error:
        raise RunError(f"The run succeeded and its outputs are published, but its provenance is not: {error}") from None


def _check_file(file: Path, plan: RunPlan) -> None:
    """Refuse what the run's own check of its files (`file_conflicts`) does not know about."""
    name = shown(file)
    if file.is_dir():
        raise InputError("this is a folder. Name a file for the provenance.", name)
    if file.suffix.lower() not in _FORMATS:
        raise InputError("provenance is RDF. Use .ttl, .nt, .jsonld or .rdf.", name)
    if plan.file and plan.file.resolve() == file.resolve():
        raise InputError("this file is the flow. Name another for the provenance.", name)
    if file.exists() and not file.is_file():
        return
    folder = next(parent for parent in file.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot be written: {shown(folder)} is not a folder that you can write to.", name)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
