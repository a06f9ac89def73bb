"""Recovery points: rows that a run keeps, so that if a later part fails, the next run can start from them.

Each KeepStep is a point. It has two files in the recovery folder:

    STEP.DIGEST.parquet   its rows, named by a digest of all that they came from
    STEP.DIGEST.json      the counts of the steps before it, under the checksum of the rows

A run that finds both, for the digest that the point has now, *resumes* there. A run that succeeds removes them.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from flowkb.engines.runtime.program_run import ProgramRun
from flowkb.engines.runtime.step_digests import StepDigests
from flowkb.engines.runtime.steps import CheckStep, KeepStep, NoteStep, ProgramStep
from flowkb.kb.errors import RunError, listing
from flowkb.kb.files import replace_file, shown

#: As JSON has them: for each step its rows, and for a join those of each input that found no match.
_SavedCounts: TypeAlias = dict[str, tuple[int, dict[str, int]]]


class RecoveryPoints:
    """The points of one run. With no folder, nothing is kept."""

    def __init__(self, run: ProgramRun, folder: Path | None) -> None:
        self._run = run
        self._graph = run.graph
        self._folder = folder
        #: The file for each point that can be kept. Its name has the digest, taken before any row is read.
        self._files: dict[str, Path] = {}
        #: The file for each step whose rows an earlier run has kept.
        self._resumed: dict[str, Path] = {}
        #: The steps that the earlier run did on its way to those, and their counts.
        self._done: set[str] = set()
        self._saved_counts: _SavedCounts = {}
        #: The nodes after which the next run can go on.
        self._reached: list[str] = []

    def resume(self) -> dict[str, Path]:
        """Look for what an earlier run has kept. It gives the file for each step that need not run again."""
        if self._folder is None:
            return {}
        digests = StepDigests(self._run)
        for end in self._graph.ends:
            if isinstance(end, KeepStep):
                # A source that cannot be looked at is reported when it is read.
                with suppress(RunError, OSError):
                    digest = digests.of_recovery_point(end)
                    if digest is not None:
                        self._try_resuming(end, self._folder / f"{end.name}.{digest}.parquet")
        self._done = self._steps_behind(self._resumed)
        if self._reached:
            self._run.notes.append(f"The run resumed after {listing(self._reached)}, which the last run had reached.")
        return dict(self._resumed)

    def is_done(self, end: ProgramStep) -> bool:
        """Whether the end is a point, a check or a note on the way to a point that the run goes on from."""
        if isinstance(end, KeepStep | CheckStep):
            return end.inputs[0] in self._done
        return end.name in self._done

    def restore_counts(self, names: Iterable[str]) -> None:
        """Give these steps the counts that they had in the run that got to the point."""
        counts = self._run.counts
        for name in names:
            if name in self._saved_counts:
                counts.rows[name], unmatched = self._saved_counts[name]
                for input, rows in unmatched.items():
                    counts.add_unmatched(name, input, rows)

    def save(self, point: KeepStep, rows: Path) -> None:
        """Keep a copy of the point's rows. If that fails, the run notes it and goes on."""
        file = self._files.get(point.name)
        if file is None:
            return
        node = self._graph.origin(point.inputs[0])
        try:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            _remove_files(point.name, file.parent)
            shutil.copyfile(rows, file)
            counts_by_checksum = {_checksum(file): self._counts_behind(point)}
            replace_file(file.with_suffix(".json"), json.dumps(counts_by_checksum).encode())
            self._reached.append(node)
        except OSError as error:
            with suppress(OSError):
                file.unlink()
            self._run.notes.append(f"The rows of {node} cannot be kept in {shown(file.parent)}: {error.strerror}.")

    def advice(self) -> str:
        """What to add to the message of a run that has failed."""
        if not self._reached:
            return ""
        return f" The next run resumes after {listing(self._reached)}, unless its inputs change."

    def forget(self) -> None:
        """Remove what is kept. The folder goes too, unless something else is in it."""
        if self._folder is None or not self._files:
            return
        with suppress(OSError):
            for name in self._files:
                _remove_files(name, self._folder)
            self._folder.rmdir()

    def _try_resuming(self, point: KeepStep, file: Path) -> None:
        self._files[point.name] = file
        node = self._graph.origin(point.inputs[0])
        counts = _counts_beside(file)
        if counts is not None:
            self._resumed[point.inputs[0]] = file
            self._saved_counts |= counts
            self._reached.append(node)
        elif file.exists():
            self._run.notes.append(f"The rows that {node} kept are damaged, so it ran again.")
        elif any(file.parent.glob(f"{point.name}.*")):
            self._run.notes.append(f"The input of {node} has changed, so it ran again.")

    def _steps_behind(self, names: Iterable[str]) -> set[str]:
        """These steps, all that lead to them, and each note on rows that are worked out from theirs alone."""
        behind = {step.name for step in self._graph.leading_to(names)}
        notes = set()
        for end in self._graph.ends:
            # One with a node of its own, as for an Abort, may come after the point, and so has yet to run.
            serves_another = isinstance(end, NoteStep) and not end.node
            if serves_another and behind.issuperset(self._graph.steps[end.inputs[0]].inputs):
                notes.add(end.name)
        return behind | notes

    def _counts_behind(self, point: KeepStep) -> _SavedCounts:
        behind = self._steps_behind(point.inputs)
        counts = self._run.counts
        saved: _SavedCounts = {}
        for name, rows in counts.rows.items():
            if name in behind:
                saved[name] = (rows, dict(counts.unmatched.get(name, {})))
        return saved


def _remove_files(point: str, folder: Path) -> None:
    for file in folder.glob(f"{point}.*"):
        file.unlink()


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _counts_beside(file: Path) -> _SavedCounts | None:
    """The counts that were saved with the rows, or None if either file is missing or damaged."""
    try:
        counts: _SavedCounts = json.loads(file.with_suffix(".json").read_bytes())[_checksum(file)]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return counts
