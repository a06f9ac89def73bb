"""The frame of an OVER clause, as xLM's.

The default frame is left out. GROUPS, which not every engine has, becomes a RANGE over the rows' dense ranks.
"""

from typing import NamedTuple

from sqlglot import exp

from flowkb.kb.expressions.model import Call, Constant, Name
from flowkb.kb.xlm.frames import DEFAULT_FRAME, RANGE, ROWS, Bound, Frame, parse_frame
from flowkb.relational.expressions.terms import NULL, call
from flowkb.relational.relation import Key
from flowkb.translators.sql.places import fault, refusal, refuse_extras, shown
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.trees import without_brackets


class Over(NamedTuple):
    """An OVER clause, whose keys are columns of the scope's rows."""

    partition: list[str]
    order: list[Key]
    frame: Frame | None = None

    @property
    def is_whole_group(self) -> bool:
        """Whether each row sees all the rows of its partition."""
        return self.frame.is_whole_group if self.frame else not self.order


def with_frame(reader: ScopeReader, over: Over, spec: exp.WindowSpec) -> Over:
    """The clause with a frame that has the same rows as the SQL's."""
    exclusion = spec.text("exclude").upper()
    if exclusion not in ("", "NO OTHERS"):
        raise refusal(spec.parent, f"EXCLUDE {exclusion}")
    refuse_extras(spec, "kind", "start", "start_side", "end", "end_side", "exclude")
    kind = spec.text("kind").upper()
    bounds = f"BETWEEN {_bound(reader, spec, 'start')} AND {_bound(reader, spec, 'end')}"
    frame = parse_frame(f"{RANGE if kind == RANGE else ROWS} {bounds}")
    if kind == "GROUPS":
        frame = frame._replace(kind=RANGE)
        if frame.offsets:
            return Over(over.partition, [Key(_dense_rank(reader, over))], frame)
    is_by_date = len(over.order) == 1 and reader.family(Name(over.order[0].column)) == "date"
    if kind == RANGE and is_by_date:
        frame = parse_frame(f"{RANGE} BETWEEN {_in_days(frame.start)} AND {_in_days(frame.end)}")
    return over if frame == DEFAULT_FRAME else over._replace(frame=frame)


def _dense_rank(reader: ScopeReader, over: Over) -> str:
    """Add a column that numbers the different values of the sort keys, and give its name."""
    scope = reader.scope
    rank = reader.algebra.hidden("rank")
    scope.rows = reader.algebra.window(scope.rows, {rank: call("DENSE_RANK")}, over.partition, over.order)
    return rank


def _in_days(bound: Bound) -> Bound:
    """A whole number beside a date is so many days."""
    is_whole_number = bound.is_offset and not bound.unit and bound.offset % 1 == 0
    return Bound(round(bound.offset, 0), "DAY") if is_whole_number else bound


def _bound(reader: ScopeReader, spec: exp.WindowSpec, which: str) -> str:
    """The frame's "start" or "end", as xLM writes it."""
    distance = without_brackets(spec.args.get(which)) or "CURRENT ROW"
    side = spec.text(f"{which}_side")
    if isinstance(distance, str):
        return f"{distance} {side}".strip()
    if isinstance(distance, exp.Cast) and distance.to.is_type("interval"):
        distance = distance.this
    if distance.is_string and not distance.name.isdecimal():
        # PostgreSQL takes a text for an interval here.
        distance = exp.Interval(this=distance.copy())
    if isinstance(distance, exp.Literal):
        return f"{distance.name} {side}"
    if isinstance(distance, exp.Interval) and distance.this:
        # xLM adds an interval in months, days or seconds, which are a frame's units too.
        interval = exp.Interval(this=without_brackets(distance.this).copy(), unit=exp.Var(this=distance.text("unit")))
        match reader.shifted(NULL, interval, 1):
            case Call(function, (moment, Constant(amount))) if moment == NULL:
                return f"INTERVAL '{amount}' {function.removeprefix('ADD_')} {side}"
    raise fault(distance, f"a frame takes a plain number or an INTERVAL of one unit, and not {shown(distance)}.")
