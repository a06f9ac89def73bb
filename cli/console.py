"""What a command prints. Its *result* goes to standard output or to `-o`, and its *messages* to standard error."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import typer

import flowkb
from flowkb.cli.progress import PROGRESS

#: Every control character but the tab and the line feed.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# One very long cell should not push the next column of every other row off the screen.
_WIDEST = 48
#: Any more files of one registration are counted, not named.
_MOST_NAMED_FILES = 5
#: Of an error, in characters.
_LONGEST_LINE = 2_000
_KEPT_AT_EACH_END = 300


def result(text: str, output: Path | None = None, store: Path | None = None) -> None:
    """Print the text, or write it to `output`, unless that would replace something that the `store` has registered."""
    PROGRESS.stop()
    if text and not text.endswith("\n"):
        text += "\n"
    if output is None:
        sys.stdout.write(text)
    else:
        flowkb.write_text(flowkb.open_store(store), text, output)


def message(text: str) -> None:
    PROGRESS.stop()
    print(plain(text), file=sys.stderr)


def failure(text: str) -> None:
    """Print an error. A line that quotes a very long argument loses its middle, so that the cause stays in sight."""
    lines = []
    for line in text.split("\n"):
        if len(line) > _LONGEST_LINE:
            left_out = len(line) - 2 * _KEPT_AT_EACH_END
            lines.append(f"{line[:_KEPT_AT_EACH_END]}[{left_out:,} characters left out]{line[-_KEPT_AT_EACH_END:]}")
        else:
            lines.append(line)
    message("\n".join(lines))


def note(sentence: str) -> None:
    message(f"note: {sentence}")


def warning(sentence: str) -> None:
    message(f"warning: {sentence}")


def answer_is_no() -> typer.Exit:
    """What to raise when a command has worked and its answer is no, as when there is no plan."""
    return typer.Exit(1)


def plain(text: str) -> str:
    """The text with nothing in it that a terminal would act on."""
    return _CONTROL.sub(" ", text)


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 file` or `2,000 files`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def as_json(value: object) -> str:
    """The JSON of any of the API's records, alone or within lists and dictionaries."""
    return json.dumps(value, default=asdict, indent=2, ensure_ascii=False)


def aligned(rows: Iterable[Sequence[str]], indent: str = "", fit: bool = False) -> str:
    """The rows in columns, two spaces apart. With `fit`, lines are cut to the width of a terminal."""
    table = [[" ".join(plain(cell).splitlines()) for cell in row] for row in rows]
    widest_line = shutil.get_terminal_size().columns if fit and sys.stdout.isatty() else None
    return flowkb.format_table(table, indent=indent, widest_column=_WIDEST, widest_line=widest_line)


def report_registration(store: "flowkb.Store", registration: "flowkb.Registration") -> None:
    """Say what `kb register` or `kb unregister` has changed."""
    for finding in registration.report.findings:
        message(str(finding))
    if registration.created:
        message(f"Created a store in {store.path}")

    changes = {
        "Registered": registration.added,
        "Replaced": registration.replaced,
        "Unregistered": registration.removed,
    }
    sentences = []
    for verb, files in changes.items():
        if len(files) > _MOST_NAMED_FILES:
            sentences.append(f"{verb} {counted(len(files), 'file')}.")
        elif files:
            sentences.append(f"{verb} {', '.join(files)}.")
    if not sentences:
        message("Nothing has changed.")
        return

    contents = counted(registration.pes, "PE")
    if registration.metrics:
        contents += f", {counted(registration.metrics, 'metric')}"
    if registration.flows:
        contents += f", {counted(registration.flows, 'flow')}"
    sentences.append(f"Your files now describe {contents} and {counted(registration.types, 'type')}.")
    message(" ".join(sentences))
