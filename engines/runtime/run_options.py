"""How the user wants a program run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flowkb.kb.overwrite_guard import OverwriteGuard


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    #: Show so many rows, and write to no sink.
    preview: int | None = None
    #: The file for the rows on which a PE fails.
    rejects: Path | None = None
    #: Whether such rows are set aside. A preview sets them aside too, though it writes them nowhere.
    sets_aside: bool = False
    #: The file for the record of the run.
    provenance: Path | None = None
    master: str | None = None
    #: The folder in which a streaming run notes how far it has got.
    checkpoint: Path | None = None
    #: Whether a streaming run waits for new files until it is stopped.
    follow: bool = False
    #: Whether the rows of each node are counted, as far as that costs the engine little.
    counts: bool = True
    #: Whether they are counted even where that takes a second pass over large sources.
    counts_all: bool = False
    #: The data frames that sources may read, by name.
    frames: Mapping[str, object] = field(default_factory=dict)
    #: The absolute path or the URL for the rows that would be shown.
    output_file: str | None = None
    progress: Callable[[str], None]
    guard: OverwriteGuard
