"""The languages that a flow is read from and written in."""

from collections.abc import Callable
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from flowkb.engines.translating.limits import LARGEST_PDI_FILE, LARGEST_SCRIPT
from flowkb.kb.xlm.model import Flow

if TYPE_CHECKING:
    from flowkb.engines.translating.context import Context


class Language(NamedTuple):
    title: str
    #: Of a file that is read, in bytes.
    largest: int
    reader: str
    writer: str = ""

    @property
    def read(self) -> "Callable[[str, Context], Flow]":
        return import_module(f"flowkb.engines.{self.reader}").read  # type: ignore[no-any-return]

    @property
    def write(self) -> "Callable[[Flow, Context], str]":
        return import_module(f"flowkb.engines.{self.writer}").write  # type: ignore[no-any-return]


#: By format, which is also the extension.
LANGUAGES = {
    "sql": Language("SQL", LARGEST_SCRIPT, "sql.reading", "sql.writing"),
    "pig": Language("PigLatin", LARGEST_SCRIPT, "pig.reading", "pig.writing"),
    "ktr": Language("PDI", LARGEST_PDI_FILE, "pdi.reading", "pdi.writing"),
    "kjb": Language("a PDI job", LARGEST_PDI_FILE, "pdi.job_reading", "pdi.job_writing"),
    "hpl": Language("Hop", LARGEST_PDI_FILE, "pdi.reading"),
}


def format_of(file: str) -> str | None:
    return suffix if (suffix := PurePath(file).suffix[1:].lower()) in LANGUAGES else None
