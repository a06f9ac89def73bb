"""Finding a key that repeats, for a CheckStep."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from flowkb.engines.runtime.steps import CheckStep


def repeated_key_query(step: CheckStep, quote: Callable[[str], str]) -> str:
    """SQL for the least key that repeats. A row with a null in its key joins nothing, and so may repeat."""
    table = quote(step.inputs[0])
    columns = [quote(name) for name in step.key]
    key = ", ".join(columns)
    is_known = " AND ".join(f"{column} IS NOT NULL" for column in columns)
    return f"SELECT {key} FROM {table} WHERE {is_known} GROUP BY {key} HAVING COUNT(*) > 1 ORDER BY {key} LIMIT 1"


def strictly_ascends(batches: Iterable[pa.RecordBatch], column: str) -> bool:
    """Whether each value is above the one before, so that none repeats.

    Most tables are kept in the order of their key, and this is far quicker than grouping.
    """
    import pyarrow.compute as pc

    last_value: list[pa.Array] = []
    for batch in batches:
        values = pa.chunked_array([*last_value, batch.column(column)])
        if values.null_count:
            return False
        rises = pc.less(values[:-1], values[1:])
        if not pc.all(rises, min_count=0).as_py():
            return False
        last_value = values[-1:].chunks
    return True
