"""The steps that read text files."""

import re
from collections.abc import Mapping

from flowkb.connectors.formats.csv_layout import delimiter_text
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.markup import Tag
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import any_of, call, formula
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.lazy_fields import may_be_copied, with_source_text
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, mask_of
from flowkb.translators.pdi.importer.steps.row_inputs import declared_fields
from flowkb.translators.pdi.importer.steps.texts import read_cell
from flowkb.translators.pdi.importer.streams import PdiStream, merged
from flowkb.translators.pdi.masks import PLAIN_MASKS, Mask

_UNREADABLE_FLAGS = {
    "accept_filenames": "takes the names of its files from another step",
    "include": "adds the name of its file",
    "footer": "leaves out a footer",
    "line_wrapped": "joins wrapped lines",
    "layout_paged": "reads a printout",
    "error_ignored": "skips values that do not fit",
}
_GLOB_WILDCARDS = {".*": "*", ".": "?"}


def csv_input(step: PdiStep) -> PdiStream:
    if step.inputs:
        raise InputError("it takes the names of its files from another step.")
    step.refuse_flags({"include_filename": "adds the name of its file"})
    header = "loose" if step.flag("header", True) else "false"
    stream = _read_file(step, step.variables.path(step.text("filename")), header)
    return _with_row_number(stream, step.text("rownum_field"))


def text_file_input(step: PdiStep) -> PdiStream:
    step.refuse_flags(_UNREADABLE_FLAGS)
    header_lines = step.number("nr_headerlines", 1) if step.flag("header") else 0
    if step.all("filters/filter") or header_lines > 1 or step.text("escapechar"):
        raise InputError("it filters lines, has an escape character, or has a header of several lines.")
    compression = step.text("file/compression") or step.text("compression", "None")
    if compression.lower() not in ("none", "gzip"):
        raise InputError("it reads an archive.")

    header = "skip" if header_lines > 0 else "false"
    stream = merged([_read_file(step, path, header) for path in _paths(step)])
    limit = step.number("limit", 0)
    if limit > 0:
        stream = stream.dense()
        stream = stream.with_rows(step.algebra.filter(stream.rows, call("<=", stream.place, limit)))
    if step.flag("rownum"):
        stream = _with_row_number(stream, step.text("rownum_field"))
    return stream


def _paths(step: PdiStep) -> list[str]:
    """The files of a Text file input. A folder comes with a regular expression, which becomes a glob."""
    paths = []
    has_pattern = False
    # Kettle lists all files in one <file>. Newer versions of Hop have a <file> for each, in <files>.
    for listed in step.all("file") + step.all("files/file"):
        if listed.text("exclude_filemask") or any(flag.tag.text == "Y" for flag in listed.all("include_subfolders")):
            raise InputError("it leaves out some files, or looks in subfolders.")
        patterns = [element.tag.text for element in listed.all("filemask")]
        for place, name in enumerate(listed.all("name")):
            path = step.variables.path(name.tag.text)
            if place < len(patterns) and patterns[place]:
                path += f"/{_glob(patterns[place])}"
                has_pattern = True
            paths.append(path)
    if not paths:
        raise FaultyStepError("it names no file.")
    if step.flag("rownumByFile") and step.flag("rownum") and (len(paths) > 1 or has_pattern):
        raise InputError("it numbers the rows of each file separately.")
    return paths


def _glob(pattern: str) -> str:
    glob = ""
    for token in re.findall(r"\.\*|\\\W|.", pattern.removeprefix("^").removesuffix("$")):
        if token in "[](){}+|?*\\":
            raise InputError(f"it finds its files by the regular expression {pattern}.")
        glob += _GLOB_WILDCARDS.get(token, token[-1])
    return glob


def _with_row_number(stream: PdiStream, name: str) -> PdiStream:
    if not name:
        return stream
    stream = stream.dense()
    return stream.extended({stream.new_name(name): Name(stream.place)})


def _read_file(step: PdiStep, path: str, header: str) -> PdiStream:
    """A scan of the file, and then an expression for each field that the scan cannot read as PDI does."""
    algebra = step.algebra
    fields = declared_fields(step)
    place = algebra.hidden("row")
    if not (fields and path.strip(".")):
        raise InputError("it lists no fields, or names no file.")
    if any(field.flag("repeat") for field in fields.values()):
        raise InputError("it repeats a field's last value.")

    settings = {conventions.FILE_PATH: path, "header": header, conventions.ROW_NUMBER: place}
    if step.text("encoding"):
        settings["encoding"] = step.resolved("encoding")
    if (step.text("file/type") or step.text("file_type")).lower() == "fixed":
        line = algebra.hidden("line")
        settings["format"] = "text"
        columns = {line: "string"}
        cells = {name: _fixed_cell(line, field) for name, field in fields.items()}
    else:
        settings.update(_delimiter_settings(step))
        columns = _scanned_types(step, fields, settings)
        cells = carried(name for name in fields if columns[name] == "string")

    rows = algebra.scan("FileInput", {**columns, place: "integer"}, **settings)
    stream = PdiStream(algebra, rows, place, {name: mask_of(field) for name, field in fields.items()})
    if settings["format"] == "text" and step.flag("noempty", True):
        stream = stream.filtered(any_of(formula("NOT $1 IS NULL", name) for name in columns))
    values = {}
    for name, cell in cells.items():
        field = _without_nullif(fields[name]) if "null_text" in settings else fields[name]
        if may_be_copied(step, field):
            stream = with_source_text(step, stream, name, field)
        value = read_cell(step, stream, field, cell)
        if value != Name(name):
            values[name] = value
    return stream.extended(values)


def _fixed_cell(line: str, field: PdiElement) -> Term:
    start = max(field.number("position"), 0) + 1
    return formula("NULLIF(UTF16_SUBSTRING($1, $2, $3), '')", line, start, max(field.number("length"), 0))


def _delimiter_settings(step: PdiStep) -> dict[str, str]:
    delimiter = step.resolved("separator")
    enclosure = step.resolved("enclosure")
    is_csv = enclosure == '"' and len(delimiter) == 1 and delimiter.isascii()
    is_unquoted = delimiter and not enclosure
    if not (is_csv or is_unquoted):
        raise InputError(f"it has the separator {delimiter!r} and the enclosure {enclosure!r}.")
    return {"format": "csv" if is_csv else "text", "delimiter": delimiter_text(delimiter)}


def _scanned_types(step: PdiStep, fields: Mapping[str, PdiElement], settings: dict[str, str]) -> dict[str, str]:
    """The type that each column is scanned as. What the scan needs for that is added to `settings`.

    A scan has one setting of each kind for all its columns, so a field that differs is scanned as text.
    """
    null_texts = {field.text("nullif") for field in fields.values()}
    if len(null_texts) == 1 and "" not in null_texts:
        settings["null_text"] = null_texts.pop()
    columns = {}
    for name, field in fields.items():
        data_type = step.data_type(field)
        mask = mask_of(field)
        needed = _settings_for(family_of(data_type), mask)
        needs_expression = (
            data_type == "boolean"
            or field.text("nullif") != settings.get("null_text", "")
            or field.text("ifnull")
            or re.search("[%¤]", mask.format)
            or may_be_copied(step, field)
        )
        if needs_expression or any(settings.get(key, value) != value for key, value in needed.items()):
            columns[name] = "string"
        else:
            settings.update(needed)
            columns[name] = data_type
    return columns


def _settings_for(family: str, mask: Mask) -> dict[str, str]:
    """What a scan needs, to read a value by this mask."""
    if family in TIMES and mask.format != PLAIN_MASKS["date"]:
        return {"date_format": mask.directives}
    is_bare_integer = family == "integer" and "," not in mask.format and not mask.group
    if family in NUMBERS and not is_bare_integer:
        return {"decimal_mark": "," if mask.decimal == "," else "."}
    return {}


def _without_nullif(field: PdiElement) -> PdiElement:
    """The field without its nullif, for where the scan applies that."""
    return PdiElement(Tag(field.tag.name, content=[tag for tag in field.tag.children if tag.name != "nullif"]))
