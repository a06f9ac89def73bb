"""The steps that write files, or hand their rows to a job."""

from functools import reduce

from flowkb.connectors.formats.csv_layout import delimiter_text
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import NUMBERS, family_of
from flowkb.relational.expressions.terms import call, formula, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.namespace import Namespace
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import as_text, is_plain
from flowkb.translators.pdi.importer.lazy_fields import copied_text
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, StoredStream, constant_term, mask_of
from flowkb.translators.pdi.importer.steps.texts import trimmed
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import PLAIN_MASKS, Mask
from flowkb.translators.pdi.vocabulary import ROWS_TO_RESULT

_UNREADABLE_FLAGS = {
    "footer": "writes a footer",
    "fileNameInField": "takes the name of its file from a field",
    "file/is_command": "runs a command",
    "file/servlet_output": "answers a web request",
    "file/append": "adds to a file",
    "file/add_date": "puts the time in its file's name",
    "file/add_time": "puts the time in its file's name",
    "file/SpecifyFormat": "puts the time in its file's name",
    "file/split": "writes several files",
    "file/haspartno": "writes several files",
}
_LONGEST_DELIMITER_BYTES = 4
_LONGEST_PADDING = 100_000
_MOST_DIGITS = 19
#: The text $1, padded or cut to $2 of Java's characters. Java writes a question mark for half an emoji.
_IN_JAVAS_LENGTH = (
    "REPLACE(REGEXP_REPLACE(RPAD(UTF16_UNITS($1), $2, ' '), '[\U00010000-\U0010fffe]$', '?'), '\U0010ffff', '')"
)


def rows_to_result(step: PdiStep) -> StoredStream:
    stream = step.stream()
    sink = step.algebra.sink("FlowOutput", stream.delivered(), stream.fields, implementation=ROWS_TO_RESULT)
    return StoredStream(sink, stream)


def text_file_output(step: PdiStep) -> StoredStream:
    step.refuse_flags(_UNREADABLE_FLAGS)
    stream = step.stream()
    delimiter = step.resolved("separator")
    enclosure = step.resolved("enclosure")
    compression = step.text("compression", "None").lower()
    if step.number("file/splitevery", 0) > 0 or step.text("endedLine") or compression not in ("none", "gzip"):
        raise InputError("it writes several files, an archive, or a last line of its own.")
    if enclosure not in ("", '"') or len(delimiter.encode()) > _LONGEST_DELIMITER_BYTES:
        raise InputError(f"it has the separator {delimiter!r} and the enclosure {enclosure!r}.")
    if step.text("format").lower() == "none":
        raise InputError("it puts no line end between its rows.")
    if not step.text("file/name").strip():
        raise FaultyStepError("it names no file.")
    if step.text("encoding", "UTF-8").upper() not in ("UTF-8", "UTF8"):
        step.context.note(f"{step.text('name')!r} writes {step.text('encoding')}, and the flow writes UTF-8.")

    written, cells = _cells(step, stream, is_fixed_width=not delimiter)
    if not cells:
        raise InputError("it lists no fields, and its rows have none that are known.")
    if not delimiter:
        # Then a line is one column.
        cells = {"".join(cells): reduce(lambda line, cell: call("CONCAT", line, cell), cells.values())}
    settings = {
        "file_path": _path(step, compression),
        "format": "csv" if enclosure and delimiter else "text",
        "delimiter": delimiter_text(delimiter or ","),
        "header": str(step.flag("header")).lower(),
    }
    sink = step.algebra.sink("FileOutput", step.algebra.project(written.delivered(), cells), **settings)
    return StoredStream(sink, stream)


def _path(step: PdiStep, compression: str) -> str:
    path = step.variables.path(step.text("file/name"))
    if extension := step.variables.deferred(step.text("file/extention|extension")):
        path += f".{extension}"
    if compression == "gzip":
        path += ".gz"
    return path


def _cells(step: PdiStep, stream: PdiStream, is_fixed_width: bool) -> tuple[PdiStream, dict[str, Term]]:
    """The file's columns, which are the fields that the step lists, or else all; and the stream that they are over."""
    listed: list[tuple[str, PdiElement | None]] = []
    for element in step.all("fields/field"):
        listed.append((step.field(stream, element.text("name")), element))
    names = Namespace(first=1)
    cells = {}
    for field, settings in listed or [(field, None) for field in stream.fields]:
        stream, cells[names.new(field)] = _cell(step, stream, field, settings, is_fixed_width)
    return stream, cells


def _cell(
    step: PdiStep, stream: PdiStream, field: str, element: PdiElement | None, is_fixed_width: bool
) -> tuple[PdiStream, Term]:
    """What is written for a field. Whatever <pad> says, PDI pads or cuts text to its length, and no other value."""
    family = family_of(stream.type_of(field))
    mask = stream.mask(field)
    if element:
        # A listed field keeps only its format from earlier steps, and not its marks or its length.
        mask = mask_of(element).over(Mask(mask.format))
    stream, copied = copied_text(step, stream, field, element, mask)
    value: Term = Name(field)
    if family in ("string", UNKNOWN):
        value = _text_cell(step, stream, value, element, mask.length)
    elif copied:
        value = call("COALESCE", copied, as_text(value, family, mask))
    elif is_fixed_width and family in NUMBERS and mask.length > 0 and not mask.format:
        value = as_text(value, family, _fixed_width_mask(field, family, mask))
    elif not _is_written_in_full(family, mask):
        value = as_text(value, family, mask)
    if element and element.text("nullif"):
        null_text = constant_term(element.text("nullif"), "string", mask)
        value = call("COALESCE", stream.algebra.as_type(value, "string", stream.rows), null_text)
    return stream, value


def _text_cell(step: PdiStep, stream: PdiStream, value: Term, element: PdiElement | None, length: int) -> Term:
    if element:
        value = trimmed(step, stream, element, value)
    if length < 0:
        return value
    if length > _LONGEST_PADDING:
        raise InputError(f"it pads a field to {length:,} characters.")
    if element and not element.text("nullif"):
        # A null is padded too, if its field is listed.
        value = call("COALESCE", value, text(""))
    if length == 0:
        return formula("NULLIF(LEFT($1, 0), '')", value)
    return formula(_IN_JAVAS_LENGTH, value, length)


def _fixed_width_mask(field: str, family: str, mask: Mask) -> Mask:
    """The mask that Kettle makes of a number's length: a space or a minus, and then so many digits."""
    if family != "integer" or mask.length > _MOST_DIGITS:
        raise InputError(f"it writes {field!r} in a fixed width, and gives it no mask.")
    zeros = "0" * mask.length
    return mask._replace(format=f" {zeros};-{zeros}")


def _is_written_in_full(family: str, mask: Mask) -> bool:
    """Whether PDI's text has all of the value in its plain form, so that the sink can write it in its own way."""
    if is_plain(family, mask) or mask.format == PLAIN_MASKS.get(family):
        return True
    if family == "double":
        return not mask.format and mask.decimal != ","
    return family == "boolean" and mask.spells_booleans
