"""LOAD, STORE and DUMP.

A loader or a storer becomes the *settings* of a FileInput or a FileOutput: `USING PigStorage(',')` is the format `text`
with the delimiter `,` and no header. Every field is read as text, and then cast as Pig would cast it.

A flow is one pass, so a LOAD of what the script has stored takes those rows, and not the file.
"""

import csv
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from flowkb.connectors.environment import Environment
from flowkb.connectors.files import files_at
from flowkb.connectors.formats.csv_layout import delimiter_text
from flowkb.connectors.formats.text_files import opened_as_text
from flowkb.kb.errors import FlowkbError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.terms import NULL, call, cast, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import UNPRINTABLE, Relation
from flowkb.translators.patterns import pattern_for
from flowkb.translators.pig.fields import (
    DelimitedLine,
    PigField,
    PigTable,
    PigTuple,
    PigValue,
    Scalar,
    column_names,
    flat_terms,
    materialized,
)
from flowkb.translators.pig.foreign import KnownField, column_names_for, declared_fields
from flowkb.translators.pig.forms import form_of
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.lookup import MISSING
from flowkb.translators.pig.nested_text import nested_value
from flowkb.translators.pig.paths import alternatives, covers, path_of
from flowkb.translators.pig.syntax import ParseNode, UnknownConstructError, printable, quoted, string_of
from flowkb.translators.pig.type_rules import UNTYPED, converted

#: So much is read of a LOAD with no schema, to count its fields.
_SAMPLE_FILES = 10
_SAMPLE_LINES = 10_000


class StoredTable(NamedTuple):
    """What a STORE has written."""

    #: Empty if a flow does not have its storer.
    settings: Mapping[str, str]
    table: PigTable


def settings_of(scope: ScriptScope, using: ParseNode, is_input: bool) -> dict[str, str]:
    """The settings for the loader or the storer in a USING, or for PigStorage if there is none."""
    if not using:
        return {"format": "text", "delimiter": "\t", "header": "false"}
    function = using.children[0]
    written_name = ".".join(function.children[0].children)
    dotted, argument_list = scope.defined.get(written_name, function).children
    name = ".".join(dotted.children)
    nodes = argument_list.children if argument_list else []
    form = form_of(scope.algebra.dictionary, name, "FileInput" if is_input else "FileOutput")
    settings = None
    if form in ("delimited", "lines", "csv") and all(node.data == "string" for node in nodes):
        settings = _settings_for(form, [string_of(node.children[0]) for node in nodes], is_input)
    if settings is None:
        verb = "read" if is_input else "write"
        raise UnknownConstructError(name, f"A flow does not {verb} files as this {name} does.")
    return settings


def _settings_for(form: str, arguments: Sequence[str], is_input: bool) -> dict[str, str] | None:
    """The settings for a function of this form, or None if a flow has none for its arguments."""
    if form == "lines":
        return {"format": "text", "header": "false"}
    usual_delimiter = "\t" if form == "delimited" else ","
    delimiter = _delimiter(arguments[0]) if arguments else usual_delimiter
    options = arguments[1:]
    if len(delimiter) != 1:
        return None
    if form == "delimited":
        if set(options) - {"", "-noschema"}:
            return None
        return {"format": "text", "delimiter": delimiter, "header": "false"}
    words = [option.upper() for option in options]
    header = "false"
    if is_input and "SKIP_INPUT_HEADER" in words:
        header = "skip"
    elif not is_input and "WRITE_OUTPUT_HEADER" in words:
        header = "true"
    return {"format": "csv", "delimiter": delimiter, "header": header}


def _delimiter(given: str) -> str:
    """The delimiter that an argument stands for. PigStorage reads escapes of its own."""
    if given == "\\t":
        return "\t"
    escape = re.fullmatch(r"\\(?:x(?P<hexadecimal>[0-9a-fA-F]{1,2})|u(?P<decimal>[0-9]{1,4}))", given)
    if not escape:
        return given
    if escape["hexadecimal"]:
        return chr(int(escape["hexadecimal"], 16))
    return chr(int(escape["decimal"]))


def load(scope: ScriptScope, node: ParseNode, stored: Mapping[str, StoredTable]) -> PigTable:
    """The table of a LOAD. `stored` has what the script has written so far, by path."""
    token, using, schema = node.children
    path = path_of(token)
    settings = settings_of(scope, using, is_input=True)
    declared = declared_fields(scope, schema) if schema else None
    is_nested = any(field.data_type == UNKNOWN for field in declared or ())
    if is_nested and settings.get("delimiter") == ",":
        reason = "It loads a tuple, a bag or a map from a file whose delimiter is also a comma."
        raise UnknownConstructError("LOAD", reason)
    earlier = stored_at(path, stored)
    untyped = _loaded_again(scope, earlier, settings) if earlier else _read(scope, path, settings, declared)
    if declared is None:
        return untyped
    fields = _typed_fields(RowFrame(scope, untyped), declared, schema)
    typed = materialized(scope.algebra, PigTable(untyped.rows, fields, untyped.order))
    if typed.rows.values or earlier:
        return typed
    # Nothing is cast, so the file's columns will do.
    return PigTable(untyped.rows, fields)


def stored_at(path: str, stored: Mapping[str, StoredTable]) -> list[StoredTable]:
    """What a LOAD of this path reads of all that the script has stored."""
    return [written for stored_path, written in stored.items() if covers(path, stored_path)]


def _typed_fields(frame: RowFrame, declared: Sequence[KnownField], schema: ParseNode) -> tuple[PigField, ...]:
    """The frame's untyped fields, place by place, with the names and the types of a LOAD's AS."""
    first = frame.table.fields[0].value
    cells: list[PigValue] = [field.value for field in frame.table.fields]
    if isinstance(first, DelimitedLine):
        cells = [first.cell(place) for place in range(len(declared))]
    fields = []
    for place, (name, data_type) in enumerate(declared):
        cell = cells[place] if place < len(cells) else MISSING
        assert isinstance(cell, Scalar)
        if data_type == UNKNOWN:
            type_node = schema.children[place].children[-1]
            fields.append(PigField(name, nested_value(frame, cell.term, type_node)))
        else:
            fields.append(PigField(name, converted(frame, cell, data_type)))
    return tuple(fields)


def _read(
    scope: ScriptScope, path: str, settings: Mapping[str, str], declared: Sequence[KnownField] | None
) -> PigTable:
    """The untyped fields of a file.

    With no schema, they are as many as the file has, if that is here and regular. Else each line is kept whole.
    """
    paths = alternatives(path)
    if declared is not None:
        return _untyped_table(scope, paths, settings, declared, is_open=False)
    delimiter = settings.get("delimiter")
    width = _width(scope, paths, settings) if delimiter else 1
    if width:
        if delimiter:
            scope.context.note(f"The LOAD of {path} has no schema. It is given the {width} fields that its file has.")
        return _untyped_table(scope, paths, settings, [KnownField("", UNTYPED)] * width, is_open=True)
    if settings["format"] == "csv":
        raise UnknownConstructError("LOAD", "It has no schema, and its file does not show how many fields it has.")
    undelimited = {name: value for name, value in settings.items() if name != "delimiter"}
    rows = _scans(scope, paths, undelimited, ["line"])
    return PigTable(rows, (PigField("", DelimitedLine(Name("line"), delimiter or "")),))


def _untyped_table(
    scope: ScriptScope, paths: Sequence[str], settings: Mapping[str, str], fields: Sequence[KnownField], is_open: bool
) -> PigTable:
    columns = column_names_for(fields)
    untyped = tuple(PigField("", Scalar(Name(column), is_untyped=True)) for column in columns)
    return PigTable(_scans(scope, paths, settings, columns), untyped, is_open=is_open)


def _scans(scope: ScriptScope, paths: Sequence[str], settings: Mapping[str, str], columns: Sequence[str]) -> Relation:
    """The rows of all the paths, in columns of text."""
    scans = []
    for path in paths:
        own_settings = _as_xlm_has_them({"file_path": path, **settings})
        scans.append(scope.algebra.scan("FileInput", dict.fromkeys(columns, "string"), **own_settings))
    return scope.algebra.combine("Union", scans)


def _width(scope: ScriptScope, paths: Sequence[str], settings: Mapping[str, str]) -> int:
    """The number of fields that the first lines all have, or 0."""
    widths: set[int] = set()
    try:
        for written in paths:
            path = Environment(scope.context.folder).path(written, "LOAD")
            if "://" in path:
                return 0
            for file in files_at(path, "LOAD")[:_SAMPLE_FILES]:
                widths |= _widths_in(file.path, settings)
    except (FlowkbError, OSError, ValueError, csv.Error):
        return 0
    return widths.pop() if len(widths) == 1 else 0


def _widths_in(file: str, settings: Mapping[str, str]) -> set[int]:
    quoting: Literal[0, 3] = csv.QUOTE_NONE if settings["format"] == "text" else csv.QUOTE_MINIMAL
    with opened_as_text(file, settings, newline="") as lines:
        rows = csv.reader(lines, delimiter=settings["delimiter"], quoting=quoting)
        return {len(row) for row in islice(rows, _SAMPLE_LINES) if row}


def _loaded_again(scope: ScriptScope, earlier: Sequence[StoredTable], settings: Mapping[str, str]) -> PigTable:
    """The stored rows, as the text that they were written in."""
    written, table = earlier[0]
    delimiter = settings.get("delimiter")
    is_alike = written.get("format") == settings["format"] and written.get("delimiter") == delimiter
    is_text = written.get("format") == settings["format"] == "text"
    headers_agree = _has_header(written) == _has_header(settings)
    if len(earlier) > 1 or table.is_vague or not (is_alike or is_text) or not headers_agree:
        raise UnknownConstructError("LOAD", "It reads what the script has stored, in a way that a flow cannot follow.")
    frame = RowFrame(scope, table)
    cells = [_as_text(frame, field.value, written["delimiter"]) for field in table.fields]
    values: list[PigValue]
    if is_alike and all(isinstance(field.value, Scalar) for field in table.fields):
        values = [Scalar(call("NULLIF", cell, text("")), is_untyped=True) for cell in cells]
    else:
        line = _delimited(cells, written["delimiter"])
        values = [DelimitedLine(line, delimiter) if delimiter else Scalar(line, is_untyped=True)]
    fields = tuple(PigField("", value) for value in values)
    return materialized(scope.algebra, PigTable(table.rows, fields, table.order, is_open=True))


def _has_header(settings: Mapping[str, str]) -> bool:
    return settings.get("header") != "false"


def sink(scope: ScriptScope, table: PigTable, settings: Mapping[str, str]) -> Relation:
    """The end for a STORE, or with no settings for a DUMP. A tuple is one column, of the text that Pig writes."""
    is_dump = not settings
    # This refuses a bag.
    flat_terms(table.fields, "shows" if is_dump else "stores")
    frame = RowFrame(scope, table)
    delimiter = settings.get("delimiter", ",")
    values = {}
    for column, (_, value) in zip(column_names(table.fields), table.fields, strict=True):
        if isinstance(value, DelimitedLine) and settings.get("format") == "csv":
            raise UnknownConstructError(
                "STORE", "It writes CSV from a LOAD with no schema. Give the LOAD an AS clause."
            )
        if isinstance(value, DelimitedLine) and is_dump:
            scope.context.note("The fields of a LOAD with no schema are shown as one column, with commas between.")
        values[column] = value.term if isinstance(value, Scalar) else _as_text(frame, value, delimiter)
    rows = table.rows
    if any(term != Name(column) for column, term in values.items()):
        rows = scope.algebra.project(rows, values)
    return scope.algebra.sink("FlowOutput" if is_dump else "FileOutput", rows, values, **_as_xlm_has_them(settings))


def _as_xlm_has_them(settings: Mapping[str, str]) -> dict[str, str]:
    """The settings with their delimiter spelt out, since XML cannot hold every character."""
    spelt = dict(settings)
    if "delimiter" in spelt:
        spelt["delimiter"] = delimiter_text(spelt["delimiter"])
    return spelt


def _as_text(frame: RowFrame, value: PigValue, delimiter: str) -> Term:
    """The text that Pig stores for a value, in a file with this delimiter."""
    if isinstance(value, PigTuple):
        inside = _delimited([_as_text(frame, field.value, ",") for field in value.fields], ",")
        whole = call("CONCAT", text("("), inside, text(")"))
        return call("IF", value.is_null, NULL, whole) if value.is_null else whole
    (term,) = flat_terms([PigField("", value)], "stores")
    if isinstance(value, DelimitedLine) and value.delimiter != delimiter:
        if UNPRINTABLE.match(delimiter):
            reason = f"It puts {quoted(delimiter)} between the fields of a LOAD with no schema."
            raise UnknownConstructError("STORE", reason)
        return call("REGEXP_REPLACE", term, text(printable(pattern_for(value.delimiter))), text(delimiter))
    return term if frame.type_of(term) == "string" else cast(term, "string")


def _delimited(cells: Sequence[Term], delimiter: str) -> Term:
    """The cells as one text, with the delimiter between them."""
    if UNPRINTABLE.match(delimiter):
        reason = f"It reads fields that were stored with {quoted(delimiter)} between them as one."
        raise UnknownConstructError("LOAD", reason)
    parts = list(cells[:1])
    for cell in cells[1:]:
        parts += [text(delimiter), cell]
    return call("CONCAT", *parts)
