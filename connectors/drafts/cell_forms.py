"""The forms that the cells of a text file's columns have, from SQL over all its rows.

However many cells a column has, they have few forms, and those decide how it is read. A number's form has a 9 for each
digit, but for a zero at the start or in a final `.0`. So the reader takes the form just where it takes the number:

    $1,234.50   number  $9,999.99         n/a     marker  n/a
    0150        number  0999              Total   label   Total
    31.01.2024  date    99.99.9999        Oslo    text
    North Total group label  * Total
"""

from typing import NamedTuple

from flowkb.connectors.drafts.loaded_rows import LoadedRows
from flowkb.connectors.drafts.null_markers import MARKERS
from flowkb.kb.xlm.conventions import quote_value

_CURRENCY_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|RUB|KRW|SGD|HKD"
#: The sign of a currency, or of a percentage.
SYMBOL = rf"(?:[A-Z]{{0,2}}[$€£¥₹₩₽₺₪₫฿₴₦₱¢]|{_CURRENCY_CODES}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|%)"
_GAPS = " \u00a0\u202f"
_SIGNS = f"[-+\u2212(){_GAPS}]*"
_DIGITS = rf"[.,]?\d[\d.,'\u2019{_GAPS}]*(?:[eE][+-]?\d{{1,3}})?".replace(r"\u2019", "\u2019")
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = rf"\d{{1,4}}[./-]\d\d?[./-]\d{{1,4}}|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_TOTALS = (
    "(?:grand |sub-? ?)?totals?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totale|totaal|totalt|suma|итого|合计|合計"
)
#: The words that a report puts before or after the name of a group, as in `North Total`.
_GROUP_TOTALS = "(?:sub-?)?totals?:?|summe|gesamt|ergebnis|totale|totaal"
#: A cell is of the first kind whose pattern it has, and else it is text.
_PATTERNS = {
    "date": rf"(?:{_DAY})(?:,?[ T]+\d[\d:.,+ APMapmZUTC-]*)?",
    "number": f"{_SIGNS}{SYMBOL}?{_SIGNS}{_DIGITS}{_SIGNS}{SYMBOL}?{_SIGNS}",
    "boolean": "(?i)true|false|yes|no",
    "infinity": "(?i)[+-]?inf(?:inity)?",
    "label": f"(?i)(?:{_TOTALS}):?",
    "group label": f"(?i).+ (?:{_GROUP_TOTALS})|(?:{_GROUP_TOTALS}) .+",
    "code": "[A-Z]{2,5}",
}
SPACES = " \t\r\n\u00a0"
#: The form of a cell that has spaces around it, if its kind has no other forms.
PADDED = "padded"
_WITH_ZEROS_KEPT = r"regexp_replace(regexp_replace(text, '^([^\d.,]*)0', '\1#'), '\.0$', '.#')"


class CellForm(NamedTuple):
    #: `blank`, `marker`, `text`, or one that has a pattern.
    kind: str
    form: str
    #: How many cells have it, and one of them.
    cells: int
    example: str


def cell_forms(rows: LoadedRows) -> dict[str, list[CellForm]]:
    """The forms of each column, all of which are text. An empty cell has none."""
    labels = list(rows.column)
    forms: dict[str, list[CellForm]] = {label: [] for label in labels}
    for place, *form in rows.query(_forms_query(rows)):
        forms[labels[place]].append(CellForm(*form))
    return forms


def _forms_query(rows: LoadedRows) -> str:
    columns = ", ".join(rows.column.values())
    cases = [
        f"WHEN regexp_full_match(text, {quote_value(pattern)}) THEN '{kind}'" for kind, pattern in _PATTERNS.items()
    ]
    return f"""
        WITH cells AS (SELECT unnest(range({len(rows.column)})) AS place, unnest([{columns}]) AS cell FROM {rows.name}),
        trimmed AS (
            SELECT place, cell, count(*) AS n, trim(cell, {quote_value(SPACES)}) AS text
            FROM cells WHERE cell IS NOT NULL GROUP BY place, cell),
        kinds AS (
            SELECT *, CASE
                WHEN text = '' THEN 'blank'
                WHEN strlen(text) > 64 THEN 'text'
                WHEN lower(text) IN ({", ".join(map(quote_value, sorted(MARKERS)))}) THEN 'marker'
                {" ".join(cases)}
                ELSE 'text' END AS kind
            FROM trimmed)
        SELECT place, kind, CASE kind
                WHEN 'number' THEN translate({_WITH_ZEROS_KEPT}, '012345678#', '9999999990')
                WHEN 'date' THEN translate(text, '012345678', '999999999')
                WHEN 'marker' THEN cell
                WHEN 'label' THEN text
                WHEN 'group label' THEN CASE
                    WHEN regexp_matches(text, '(?i) (?:{_GROUP_TOTALS})$') THEN '* ' || split_part(text, ' ', -1)
                    ELSE split_part(text, ' ', 1) || ' *' END
                ELSE CASE WHEN cell = text THEN '' ELSE '{PADDED}' END END AS form,
            sum(n), min(left(text, 80))
        FROM kinds GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
