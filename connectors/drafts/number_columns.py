"""The data type and the notation of a text file's column of numbers, from the forms of its cells."""

import re
from typing import NamedTuple

from flowkb.connectors.drafts.cell_forms import SYMBOL, CellForm
from flowkb.connectors.drafts.column_words import is_like_a_key, word_set, words_of
from flowkb.connectors.drafts.model import ColumnReading, check
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_numbers import bare_number, number_in, possible_marks

#: Digits that are no quantity: a telephone number, a code with a leading zero, or more than an integer holds.
_CODE = re.compile(r"\+\d{7,}|0\d.*|-?\d{19,}")
_CODE_WORDS = word_set("zip zipcode postcode postal postalcode plz phone telephone fax ssn isbn ean upc iban ip")
_MONEY_WORDS = word_set(
    "amount amt price cost fee fees total revenue sales profit balance salary tax freight paid payment spend"
)
_ANGLE_WORDS = word_set("latitude longitude lat lon lng")
#: With more places than this, a number is taken for a measurement.
_MOST_FIXED_PLACES = 6
_MOST_MONEY_PLACES = 4
_CENTS = 2
_EXACT_DIGITS_OF_DOUBLES = 15


class FileHints(NamedTuple):
    """What the rest of a file says of a column whose own values could be read in two ways."""

    #: It is empty if the file is not CSV.
    delimiter: str = ""
    decimal_mark: str | None = None
    day_first: bool | None = None


def notation_of(numbers: list[CellForm]) -> Notation:
    """What the numbers show of their notation. The decimal mark is None unless just one fits them all."""
    symbols = _symbols(numbers)
    is_accounting = any(
        "(" in number.form or re.search(r"\d\D*-", number.form.replace("e-", "").replace("E-", ""))
        for number in numbers
    )
    notation = Notation(symbol=symbols[0] if symbols else "", is_accounting=is_accounting)
    marks = _common_marks(numbers, notation)
    return notation._replace(decimal_mark=marks[0] if len(marks) == 1 else None)


def settings_of(notation: Notation) -> dict[str, str]:
    settings = {}
    if notation.symbol:
        settings["number_symbol"] = notation.symbol
    if notation.is_accounting:
        settings["accounting"] = "true"
    if notation.decimal_mark:
        settings["decimal_mark"] = notation.decimal_mark
    return settings


def number_reading(label: str, numbers: list[CellForm], hints: FileHints) -> ColumnReading:
    """How to read a column that has these numbers, and else only nulls."""
    if _are_codes(label, numbers):
        return ColumnReading("string", takes_markers=True)
    symbols = _symbols(numbers)
    if len(symbols) > 1:
        return _as_text(f"its numbers are in several units, {' and '.join(symbols)}")
    if symbols == ["%"] and any(re.fullmatch(r"-?0?[.,]9+", number.form) for number in numbers):
        return _as_text("some of its numbers are percentages, and some may be fractions of 1")
    notation = notation_of(numbers)
    if not _common_marks(numbers, notation):
        # Most such columns are not meant as numbers: 1.2.3, or 555 0100.
        if all(_common_marks([number], notation) for number in numbers):
            return _as_text("some of its numbers have a decimal point, and some a decimal comma")
        return ColumnReading("string")

    settings = settings_of(notation)
    digits = "".join(bare_number(number.form, notation) for number in numbers)
    notes: tuple[str, ...] = ()
    mark = notation.decimal_mark
    if not mark and re.search("[.,]", digits):
        example = next(number.example for number in numbers if re.search(r"[.,]\d", number.form))
        mark = _likely_mark("," in digits, notation.symbol, hints)
        if not mark:
            doubt = (
                f"{example!r} may have a decimal mark or a thousands separator. A run stops with an error until you "
                'set "decimal_mark".'
            )
            return ColumnReading("double", settings, (check(doubt),), takes_markers=True, is_undecided=True)
        if "," in digits or mark == ",":
            value = number_in(example, notation._replace(decimal_mark=mark))
            notes = (
                f"{example!r} is read as {value}, though no cell of this column rules out the other decimal mark.",
            )
    if mark:
        settings["decimal_mark"] = mark
    is_plain = mark in (".", None) and "," not in digits and (notation.decimal_mark or not mark)
    data_type = _data_type(label, numbers, notation._replace(decimal_mark=mark or "."))
    return ColumnReading(data_type, settings, notes, takes_markers=True, is_plain=bool(is_plain))


def _as_text(cause: str) -> ColumnReading:
    return ColumnReading("string", notes=(check(f"this column is read as text, since {cause}."),), takes_markers=True)


def _symbols(numbers: list[CellForm]) -> list[str]:
    symbols = set()
    for number in numbers:
        symbols.update(re.findall(SYMBOL, number.form))
    return sorted(symbols)


def _common_marks(numbers: list[CellForm], notation: Notation) -> list[str]:
    """The decimal marks with which all the forms are numbers."""
    marks = {".", ","}
    for number in numbers:
        marks &= set(possible_marks(bare_number(number.form, notation)))
    return sorted(marks)


def _are_codes(label: str, numbers: list[CellForm]) -> bool:
    if any(_CODE.fullmatch(number.form) for number in numbers):
        return True
    words = words_of(label)
    if is_like_a_key(label):
        if not _CODE_WORDS.isdisjoint(words):
            return True
        # In a key, 1.10 is not 1.1 and 12E3 is not 12000. But pandas writes 7 as 7.0 in a column that has nulls.
        return not all(re.fullmatch(r"-?\d+(\.0)?|\d{1,3}(,\d{3})+", number.form) for number in numbers)
    if words[-1] in ("version", "release") and any("." in number.form for number in numbers):
        # Version 1.10 is not 1.1.
        return True
    return words[-1] in _CODE_WORDS or "code" in words


def _likely_mark(has_commas: bool, symbol: str, hints: FileHints) -> str | None:
    """The decimal mark of a column whose only marks stand before three digits, as in 1,234."""
    if hints.delimiter and hints.decimal_mark:
        return hints.decimal_mark
    if symbol in ("$", "£", "¥") or hints.delimiter == ",":
        return "."
    if hints.delimiter == ";":
        return "," if has_commas and not symbol else None
    return hints.decimal_mark if has_commas else "."


def _data_type(label: str, numbers: list[CellForm], notation: Notation) -> str:
    """Integer, or a decimal for money and for numbers with fixed places, so that their sums are exact, or double."""
    if any(re.search(r"\d[eE][+-]?\d", number.form) for number in numbers):
        return "double"
    values = [number_in(number.form, notation) for number in numbers]
    all_places = {-int(value.as_tuple().exponent) for value in values}
    places = max(all_places)
    whole_digits = max(value.adjusted() + 1 for value in values)
    is_currency = notation.symbol not in ("", "%")
    if is_like_a_key(label) or (places == 0 and not is_currency):
        return "integer" if whole_digits <= 18 else "string"

    words = words_of(label)
    is_money = is_currency or not _MONEY_WORDS.isdisjoint(words)
    is_fixed = len(all_places) == 1
    needs_all_digits = whole_digits + places > _EXACT_DIGITS_OF_DOUBLES
    if not _ANGLE_WORDS.isdisjoint(words) or places > _MOST_FIXED_PLACES:
        return "double"
    if not (is_fixed or needs_all_digits or places <= (_MOST_MONEY_PLACES if is_money else _CENTS)):
        return "double"
    # A spreadsheet saves 9.50 as 9.5.
    if is_money or not is_fixed:
        places = max(places, _CENTS)
    for precision in (18, 38):
        if whole_digits + places <= precision:
            return f"decimal({precision},{places})"
    return "double"
