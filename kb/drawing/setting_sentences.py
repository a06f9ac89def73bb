"""The sentences for those settings of a node that its operation's phrase leaves out."""

import json
from contextlib import suppress

from flowkb.kb.errors import listing

_MOST_ROWS_SHOWN = 3

#: The sentence for each value of a setting that has few. It is empty for a default that needs no mention.
_BY_VALUE = {
    ("accounting", "true"): "A number in parentheses, or with a trailing minus sign, is negative.",
    ("accounting", "false"): "",
    ("format", "auto"): "",
    ("guard_formulas", "true"): "Text that a spreadsheet would run as a formula gets an apostrophe in front.",
    ("guard_formulas", "false"): "",
    ("header", "true"): "The file has a header.",
    ("header", "false"): "The file has no header.",
    ("header", "skip"): "The header is ignored, and columns are matched by position.",
    ("header", "loose"): "Columns are matched by name if the header has them all, and otherwise by position.",
    ("merged_numbers", "repeat"): "A number in a merged cell goes to each of its rows.",
    ("merged_numbers", "once"): "A number in a merged cell goes only to its first row.",
    ("mode", "append"): "They are added to the rows that the table has.",
    ("mode", "create"): "The run fails if the table already exists.",
    ("mode", "replace"): "They replace any rows that the table has.",
    ("stream", "true"): "A streaming run follows it as it grows.",
    ("stream", "false"): "",
    ("subfolders", "true"): "Subfolders are included.",
    ("subfolders", "false"): "",
    ("verbose", "true"): "They are logged only at the level DEBUG.",
    ("verbose", "false"): "",
}
#: The sentence for a setting that has any value.
_TEMPLATES = {
    "addition": "It computes {}.",
    "event_times": "The event times are in {}.",
    "footnote": "The rows end at a footnote that starts with {}.",
    "header_row": "The header is on line {}.",
    "lateness": "A row may arrive up to {} seconds late.",
    "null_text": "A cell that holds {} is read as null.",
    "quorum": "At least {} of them must agree.",
    "repeated_header": "Rows that repeat the header are skipped.",
    "row_number": "The rows are numbered in {}.",
    "split_bound": "The ranges are divided at {}.",
    "total_row": "Rows of totals are skipped.",
    "units_row": "A first row of units is skipped.",
    "window": "The event times of matching rows are at most {} seconds apart.",
}
#: The settings whose values are quoted, since they can be punctuation.
_QUOTED = ("date_format", "decimal_mark", "delimiter", "footnote", "null_text", "number_symbol", "sheet")
#: The settings that hold one text, or a JSON list of alternatives.
_LISTS = ("footnote", "null_text")


def setting_sentences(settings: dict[str, list[str]]) -> list[str]:
    """Sentences for the texts of each ptype: `{"null_text": ["NA"]}` gives `A cell that holds 'NA' is read as null.`

    The settings that have no sentence of their own share the first: `The format is csv and the delimiter is ';'.`
    """
    clauses = []
    sentences = []
    for ptype, texts in settings.items():
        choice = (ptype, listing(texts).lower())
        if choice in _BY_VALUE:
            sentences.append(_BY_VALUE[choice])
        elif ptype in _TEMPLATES:
            sentences.append(_TEMPLATES[ptype].format(_value_in_words(ptype, texts)))
        elif ptype == "row":
            sentences.append(_rows_sentence(texts))
        elif ptype == "column_settings":
            sentences += _column_sentences(texts[0])
        else:
            clauses.append(_clause(ptype, texts))
    if clauses:
        sentences.insert(0, f"The{listing(clauses).removeprefix('the')}.")
    return [sentence for sentence in sentences if sentence]


def _clause(ptype: str, texts: list[str]) -> str:
    return f"the {ptype.replace('_', ' ')} is {_value_in_words(ptype, texts) or 'empty'}"


def _value_in_words(ptype: str, texts: list[str]) -> str:
    if ptype == "delimiter" and texts in (["\t"], ["tab"]):
        return "a tab"
    if ptype in _LISTS and isinstance(alternatives := _from_json(texts[0]), list):
        texts = [str(alternative) for alternative in alternatives] or [""]
    if ptype in _QUOTED:
        return listing((repr(text) for text in texts), "or")
    return listing(text.replace(" := ", " = ", 1) for text in texts)


def _rows_sentence(rows: list[str]) -> str:
    shown = listing(f"({row})" for row in rows[:_MOST_ROWS_SHOWN])
    if len(rows) == 1:
        return f"The only row is {shown}."
    if len(rows) > _MOST_ROWS_SHOWN:
        return f"There are {len(rows):,} rows, starting with {shown}."
    return f"The rows are {shown}."


def _column_sentences(column_settings: str) -> list[str]:
    """The sentences for each column's own settings, such as `In due, the date format is 'MM/DD/YY'.`"""
    by_column = _from_json(column_settings)
    if not isinstance(by_column, dict) or not all(isinstance(own, dict) for own in by_column.values()):
        return [f"The column settings are {column_settings}."]
    sentences = []
    for column, own in by_column.items():
        texts = {ptype: [value if isinstance(value, str) else json.dumps(value)] for ptype, value in own.items()}
        for sentence in setting_sentences(texts):
            sentences.append(f"In {column}, {sentence[0].lower()}{sentence[1:]}")
    return sentences


def _from_json(text: str) -> object:
    """The value of the text, or None if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
