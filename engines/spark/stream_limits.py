"""Which steps can run on a stream that may never end. Nothing here needs Spark, so a refusal comes at once."""

from pathlib import Path

from flowkb.engines.runtime.part_run import PartRun
from flowkb.engines.runtime.steps import CallStep, CheckStep, JoinStep, ProgramStep, QueryStep, ReadStep, is_end
from flowkb.kb.errors import InputError


def is_local_stream(part: PartRun, step: ProgramStep) -> bool:
    """Whether the step reads a stream of local files."""
    if not isinstance(step, ReadStep) or not step.stream:
        return False
    reader = part.readers[step.name]
    return not reader.is_table and "://" not in reader.settings["file_path"]


def can_join_as_streams(step: JoinStep, left_streams: bool, right_streams: bool, is_bounded: bool) -> bool:
    """Whether Spark can join the sides as their rows come. At least one must be a stream."""
    if left_streams and right_streams:
        # In a run that ends, no watermark lets the last rows of an outer join go.
        return step.event_times is not None and (step.kind == "inner" or not is_bounded)
    streaming_side = "left" if left_streams else "right"
    return step.kind in ("inner", streaming_side)


def refuse_unstreamable(part: PartRun) -> None:
    """Raise InputError for the first step that cannot run with a checkpoint."""
    streams: set[str] = set()
    for name, step in part.graph.steps.items():
        are_streams = [input in streams for input in step.inputs]
        if is_local_stream(part, step) or any(are_streams):
            streams.add(name)
        cause = _obstacle(part, step, are_streams)
        if cause:
            raise InputError(f"{step.title} cannot run with --follow or --checkpoint, since {cause}.")


def _obstacle(part: PartRun, step: ProgramStep, are_streams: list[bool]) -> str | None:
    """Why the step cannot run, as the rest of a sentence. `are_streams` says which of its inputs are."""
    if isinstance(step, ReadStep) and step.stream and not _can_follow(part, step):
        return "only a local folder or glob can be followed, into which new files come, and no glob with **"
    if isinstance(step, CheckStep):
        return "it checks a key over all rows"
    if not any(are_streams):
        return "no stream reaches it" if is_end(step) else None
    if isinstance(step, QueryStep | CallStep) and step.holistic:
        return "it is holistic: it must see all rows before it gives one"
    if isinstance(step, JoinStep):
        return _join_obstacle(step, *are_streams)
    if isinstance(step, QueryStep) and not all(are_streams):
        return "it is a union of a stream and rows that are not a stream"
    return None


def _can_follow(part: PartRun, step: ReadStep) -> bool:
    if not is_local_stream(part, step):
        return False
    path = part.readers[step.name].settings["file_path"]
    return not Path(path).is_file() and "**" not in path


def _join_obstacle(step: JoinStep, left_streams: bool, right_streams: bool) -> str | None:
    if can_join_as_streams(step, left_streams, right_streams, is_bounded=False):
        return None
    if left_streams and right_streams:
        return f"it joins two streams with no window. Give --set {step.title}.window=SECONDS"
    return "it keeps the unmatched rows of a side that is not a stream"
