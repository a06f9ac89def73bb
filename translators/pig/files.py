"""A flow's files as Pig's loaders and storers have them."""

import re
from collections.abc import Mapping

from flowkb.connectors import file_writer
from flowkb.kb.catalogue.values import VARIABLE
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.translators.layouts import Layout
from flowkb.translators.pig.forms import name_of
from flowkb.translators.pig.syntax import quoted


def path_text(path: str, given: Mapping[str, str], defaults: dict[str, str]) -> str:
    """The path as a string of Pig's, with a parameter for each variable. `defaults` gets each value that is known."""
    written = ""
    start = 0
    for variable in VARIABLE.finditer(path):
        name = variable[1]
        value = given.get(name, variable[2])
        if value is not None and defaults.setdefault(name, value) != value:
            raise InputError(f"${{{name}}} has two defaults, and a parameter of Pig has one.")
        written += _escaped(path[start : variable.start()]) + f"${{{name}}}"
        start = variable.end()
    special = re.search(r"[,{}\\]", VARIABLE.sub("", path))
    if special:
        raise InputError(f"Pig reads the {special[0]} in its path as part of a list or a pattern of paths.")
    return f"'{written}{_escaped(path[start:])}'"


def _escaped(text: str) -> str:
    return quoted(text)[1:-1]


def loader(dictionary: Dictionary, layout: Layout) -> str:
    """What follows USING in the LOAD of a file with this layout."""
    if layout.format not in ("csv", "text"):
        raise InputError(f"it reads {layout.format}, and only CSV and text can be translated.")
    if layout.encoding and layout.encoding.lower().replace("-", "") not in ("utf8", "ascii"):
        raise InputError(f"its file is in {layout.encoding}, and Pig reads UTF-8.")
    most_skipped = 1 if layout.format == "csv" else 0
    if layout.skipped > most_skipped:
        raise InputError("its file has lines before the rows that Pig's loader cannot skip.")
    if layout.format == "csv":
        header = "SKIP_INPUT_HEADER" if layout.skipped else "READ_INPUT_HEADER"
        return _csv(dictionary, "FileInput", layout.delimiter, header)
    if layout.delimiter:
        return _storage(dictionary, "FileInput", layout.delimiter)
    return line_loader(dictionary)


def line_loader(dictionary: Dictionary) -> str:
    """The loader that gives each line as one field."""
    return f"{name_of(dictionary, 'FileInput', 'lines')}()"


def storer(dictionary: Dictionary, settings: Mapping[str, str]) -> str:
    """What follows USING in the STORE of a file with these settings."""
    format = file_writer.format_of(settings)
    delimiter, has_header = file_writer.layout_of(settings)
    if format not in ("csv", "text"):
        raise InputError(f"it writes {format}, and only CSV and text can be translated.")
    if settings.get("guard_formulas", "").lower() == "true":
        raise InputError("Pig's storers do not guard against formulas.")
    if format == "csv":
        return _csv(dictionary, "FileOutput", delimiter, "WRITE_OUTPUT_HEADER" if has_header else "SKIP_OUTPUT_HEADER")
    if has_header:
        raise InputError("PigStorage writes no header.")
    return _storage(dictionary, "FileOutput", delimiter)


def _storage(dictionary: Dictionary, operation: str, delimiter: str) -> str:
    if len(delimiter.encode()) != 1:
        raise InputError(f"the delimiter of PigStorage must be one byte, not {delimiter!r}.")
    return f"{name_of(dictionary, operation, 'delimited')}({quoted(delimiter)})"


def _csv(dictionary: Dictionary, operation: str, delimiter: str, header: str) -> str:
    return f"{name_of(dictionary, operation, 'csv')}({quoted(delimiter)}, 'YES_MULTILINE', 'UNIX', '{header}')"
