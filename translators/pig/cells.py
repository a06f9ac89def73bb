"""A file's cells as values, in each notation that a run reads and Pig's loaders do not.

Such a column is loaded as text, and then parsed by an expression. A number like `1.234,5`, for example, has its points
removed and its comma made a point, and is then cast. The *samples* are the cells of the file's first rows.
"""

import re
from collections.abc import Mapping, Sequence

from flowkb.connectors.text_dates import directives_of
from flowkb.connectors.text_numbers import decimal_mark_in
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import call, cast, formula, text
from flowkb.translators.layouts import Layout
from flowkb.translators.patterns import pattern_for

_TRUTH = "IF(MATCHES($1, '(?i) *(true|t|yes|y|1) *'), TRUE, IF(MATCHES($1, '(?i) *(false|f|no|n|0) *'), FALSE, NULL))"
_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
#: What may stand between thousands, whichever the decimal mark is.
_GAPS = " '"
#: These may too, but are only removed if the samples have them.
_RARE_GAPS = "\u2019\u00a0\u202f"
_MINUS = "\u2212"
_FINER_THAN_MILLISECONDS = re.compile(r":\d\d[.,]\d{3}0*[1-9]")
#: For each directive of strptime that is translated, its spelling in xLM.
_DATE_PARTS = {"%Y": "YYYY", "%y": "YYYY", "%m": "MM", "%d": "DD"}


def parsed(name: str, data_type: str, layout: Layout, settings: Mapping[str, str]) -> Term | None:
    """The column's value from its text, or None if Pig's loader can give it."""
    family = family_of(data_type)
    if family == "binary":
        raise InputError(f"Pig does not decode the bytes of {name!r}.")
    null_text = settings.get("null_text")
    samples = [cell for cell in layout.samples.get(name, ()) if cell != null_text]
    term: Term = Name(name)
    if layout.format == "csv" and family in ("string", *TIMES):
        # The CSV loader may give an empty cell as an empty text.
        term = call("NULLIF", term, text(""))
    if null_text:
        term = call("NULLIF", term, text(null_text))
    if family == "boolean":
        return formula(_TRUTH, term)
    if family in TIMES:
        return cast(_time(term, name, family, samples, layout.date_format), data_type)
    if family in NUMBERS:
        term = _number(term, name, samples, settings.get("decimal_mark"), layout.decimal_mark)
    return None if term == Name(name) else cast(term, data_type)


def _number(cell: Term, name: str, samples: Sequence[str], given_mark: str | None, files_mark: str | None) -> Term:
    """The text of the number, with a point and no other mark."""
    for sample in samples:
        if sample.strip(" +-").lower() in ("nan", "inf", "infinity"):
            raise InputError(f"its column {name!r} has {sample!r}, which Pig's loader may not read as a number.")
    decimal_mark = given_mark or decimal_mark_in(samples) or files_mark
    if not given_mark and decimal_mark != "," and all(map(_PLAIN_NUMBER.fullmatch, samples)):
        return cell
    characters = set("".join(samples))
    if not decimal_mark and "," in characters:
        raise InputError(
            f"a comma in {name!r} could be a decimal mark or not. Give the node's decimal_mark with --set."
        )
    thousands_mark = "." if decimal_mark == "," else ","
    rare_gaps = "".join(gap for gap in _RARE_GAPS if gap in characters)
    number = call("REGEXP_REPLACE", cell, text(f"[{thousands_mark}{_GAPS}{rare_gaps}]"), text(""))
    if _MINUS in characters:
        number = call("REPLACE", number, text(_MINUS), text("-"))
    if decimal_mark == ",":
        number = call("REPLACE", number, text(","), text("."))
    return number


def _time(cell: Term, name: str, family: str, samples: Sequence[str], date_format: str | None) -> Term:
    """The date or the time, as a value that a cast can take."""
    for sample in samples:
        if _FINER_THAN_MILLISECONDS.search(sample):
            raise InputError(
                f"Pig's times have only milliseconds, so they cannot hold {sample!r} of its column {name!r}."
            )
    if not date_format:
        return cell
    parts = re.findall("%.|.", directives_of(date_format))
    is_in_digits = all(part in _DATE_PARTS or part in "-/. " for part in parts)
    if family == "timestamp" or not is_in_digits:
        raise InputError(
            f"its column {name!r} has the format {date_format}. Only ISO 8601, and dates in digits, are translated."
        )
    if "%y" in parts:
        cell = _with_century(cell, parts)
    return call("getDate", cell, text("".join(_DATE_PARTS.get(part, part) for part in parts)))


def _with_century(cell: Term, parts: Sequence[str]) -> Term:
    """The date's text with a year of four digits.

    A run takes 69 for 1969 and 68 for 2068, where Pig's choice moves with today's date.
    """
    has_separators = any(part not in _DATE_PARTS for part in parts)
    digits = "[0-9]{1,2}" if has_separators else "[0-9]{2}"
    patterns = [digits if part in _DATE_PARTS else pattern_for(part) for part in parts]
    year = parts.index("%y")
    before = "".join(patterns[:year])
    after = "".join(patterns[year + 1 :])
    for years, century in (("69|[7-9][0-9]", "19"), ("[0-9]{2}", "20")):
        cell = call("REGEXP_REPLACE", cell, text(f"^({before})({years})({after})$"), text(rf"\1{century}\2\3"))
    return cell
