"""Totals that are one more value of a column, wherever their rows stand, as statistics offices publish them.

sex    year  people
Total  2023  30
Total  2024  33
F      2023  16
M      2023  14  ...
"""

from flowkb.connectors.drafts.column_readings import Forms
from flowkb.connectors.drafts.column_words import PERIOD_WORDS, is_like_a_key, words_of
from flowkb.connectors.drafts.loaded_rows import LoadedRows
from flowkb.connectors.formats.extra_rows import MOST_ROUNDING, TotalRow

#: So many of the last columns of amounts are tried.
_MOST_TRIED = 3


def crossed_totals(rows: LoadedRows, forms: Forms, numeric: list[str]) -> TotalRow | None:
    """The columns whose labels mark the sum of the rows that are otherwise the same, in a `numeric` column."""
    amounts = [label for label in numeric if not is_like_a_key(label) and PERIOD_WORDS.isdisjoint(words_of(label))]
    others = [label for label in forms if label not in amounts]
    columns = []
    all_labels: dict[str, None] = {}
    for column, column_forms in forms.items():
        labels = [form.form for form in column_forms if form.kind == "label"]
        if not labels:
            continue
        groups = [label for label in others if label != column]
        if groups and any(_add_up(rows, column, labels, groups, amount) for amount in amounts[-_MOST_TRIED:]):
            columns.append(column)
            all_labels.update(dict.fromkeys(labels))
    return TotalRow(tuple(columns), tuple(all_labels), None) if columns else None


def _add_up(rows: LoadedRows, column: str, labels: list[str], groups: list[str], amount: str) -> bool:
    """Whether each labelled row has the sum of the others in its group, and that of several in more than one group."""
    keys = ", ".join(rows.column[label] for label in groups)
    ((holds, shown),) = rows.query(
        f"""WITH numbers AS (
                SELECT *, contains(?, trim({rows.column[column]})) AS is_total,
                    try_cast({rows.column[amount]} AS DOUBLE) AS number FROM {rows.name}),
            sums AS (
                SELECT sum(number) FILTER (is_total) AS total, sum(number) FILTER (NOT is_total) AS parts,
                    count(number) FILTER (NOT is_total) AS terms FROM numbers GROUP BY {keys})
            SELECT bool_and(coalesce(abs(total - parts) <= abs(total) * {MOST_ROUNDING}, false)),
                count(*) FILTER (terms > 1 AND total <> 0)
            FROM sums WHERE total IS NOT NULL""",
        labels,
    )
    return bool(holds) and shown > 1
