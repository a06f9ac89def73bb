"""The steps that tell the user of rows, and pass them on: Abort, and Write to log."""

from flowkb.kb.errors import InputError
from flowkb.relational.expressions.terms import call
from flowkb.relational.relation import Key
from flowkb.translators.pdi.importer.step import PdiStep, StoredStream

#: The levels that PDI shows unless it is asked for more. Kettle writes `log_level_basic`, and Hop also `Basic`.
_SHOWN_LEVELS = ("error", "minimal", "basic")
#: What PDI takes for a limit on the logged rows that is no number.
_USUAL_LOG_LIMIT = 5


def abort(step: PdiStep) -> StoredStream:
    """A sink that fails the run at the first row past the threshold. One that is no number counts as 0."""
    older_option = "ABORT_WITH_ERROR" if step.flag("abort_with_error", True) else "ABORT"
    threshold = step.count(step, "row_threshold")
    if step.text("abort_option", older_option).strip() != "ABORT_WITH_ERROR":
        if threshold:
            raise InputError("it stops the run with no error, and the rows that are written by then are unpredictable.")
        # Such a step guards against rows that should never come.
        step.context.note(f"If a row reaches {step.text('name')!r}, the run fails. PDI would stop it with no error.")
    stream = step.stream()
    excess = stream
    if threshold:
        excess = stream.dense()
        excess = excess.filtered(call("=", excess.place, threshold + 1))
    sink = step.algebra.sink("Abort", excess.rows, stream.fields or [excess.place], **_message(step, "message"))
    return StoredStream(sink, stream)


def write_to_log(step: PdiStep) -> StoredStream:
    """A sink that logs the fields that the step lists, or else all."""
    stream = step.stream()
    fields = list(step.listed_fields(stream)) or stream.fields or [stream.place]
    rows = stream.delivered()
    if step.flag("limitRows"):
        # PDI looks at the limit only once it has logged a row.
        limit = max(step.number("limitRowsNumber", _USUAL_LOG_LIMIT), 1)
        rows = step.algebra.top(stream.rows, [Key(stream.place)], limit)
    settings = _message(step, "logmessage")
    if step.text("loglevel", "basic").strip().lower().removeprefix("log_level_") not in _SHOWN_LEVELS:
        settings["verbose"] = "true"
    return StoredStream(step.algebra.sink("Log", rows, fields, **settings), stream)


def _message(step: PdiStep, path: str) -> dict[str, str]:
    """The sink's setting for the step's message, on one line, if there is one."""
    message = " ".join(step.variables.filled(step.text(path)).split())
    return {"message": message} if message else {}
