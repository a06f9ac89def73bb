"""What a window's frame needs in SQL. `kb/xlm/frames.py` says what a frame is."""

from flowkb.kb.errors import InputError
from flowkb.kb.xlm.frames import Frame
from flowkb.relational.expressions.data_types import TIMES, scale_of
from flowkb.relational.sql.query_writer import QueryWriter


def frame_clause(frame: Frame, sql: QueryWriter) -> str:
    """The frame in an engine's SQL. An engine for which the dictionary cannot add days has no intervals."""
    dictionary = sql.typer.dictionary
    add_days = dictionary.function("ADD_DAYS")
    has_intervals = add_days and dictionary.mappings(sql.dialect.engine, add_days)
    if any(bound.unit for bound in frame.offsets) and not has_intervals:
        raise InputError(f"the dictionary has no INTERVAL for {sql.dialect.engine}.")
    return str(frame)


def measured_type(frame: Frame, key_type: str) -> str:
    """The data type in which a RANGE's offsets are added to its sort key.

    Engines cast an offset to the type of the key, so that type must hold it.
    """
    if any(bound.unit == "SECOND" for bound in frame.offsets):
        return "timestamp"
    places = max(len(format(bound.offset, "f").partition(".")[2]) for bound in frame.offsets)
    if key_type in (*TIMES, "double") or (key_type == "integer" and not places):
        return key_type
    return f"decimal(38,{max(places, scale_of(key_type))})"
