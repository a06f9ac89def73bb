"""Counting rows on Spark, in the same pass that computes them.

A step in Python reports to an accumulator. A step in SQL is *observed*: Spark works out a few aggregates, its
*metrics*, beside its rows. The metric `rows` counts those, and `left` and `right` a join's rows with no match.
Either way a task counts once, however often Spark has to run it.
"""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import Column, DataFrame, Observation

from flowkb.engines.runtime.part_run import PartRun
from flowkb.engines.runtime.steps import ProgramStep
from flowkb.engines.spark.matched_rows import MatchedRows
from flowkb.engines.spark.workers import LatestReports

_MILLISECONDS_FOR_EVENTS = 600_000


class SparkCounts:
    """What the workers count and set aside, until it is collected into the part's own counts."""

    def __init__(self, part: PartRun, context: Any) -> None:
        self._part = part
        self._context = context
        self.reports = context.accumulator({}, LatestReports())
        self._reported_steps: set[str] = set()
        #: By the step's name.
        self._observations: dict[str, Observation] = {}
        self._matched_rows: dict[str, tuple[str, MatchedRows]] = {}
        self._copied_counts: dict[str, str] = {}

    def observed(self, step: ProgramStep, frame: DataFrame, *metrics: Column) -> DataFrame:
        """The step's frame, with the metrics if it is a node's."""
        if not step.node:
            return frame
        if frame.isStreaming:
            # A stream reports them by name, with the progress of each micro-batch.
            return frame.observe(step.name, *metrics)
        if not self._part.options.counts:
            return frame
        self._observations[step.name] = Observation()
        return frame.observe(self._observations[step.name], *metrics)

    def observe_matches(self, step: ProgramStep, input: str, matched: MatchedRows) -> None:
        """Note that the metrics of a join have the bitmaps from which to count this input's rows with no match."""
        self._matched_rows[step.name] = (input, matched)

    def copy_count(self, step: ProgramStep, input: str) -> None:
        """Note that the step has as many rows as this input, and so need not be observed."""
        self._copied_counts[step.name] = input

    def collect(self) -> None:
        """Collect all but the metrics of streams."""
        self.collect_reports()
        for name, metrics in self._observed_metrics().items():
            self.record(name, metrics)
            if name in self._matched_rows:
                input, matched = self._matched_rows[name]
                self._part.counts.add_unmatched(name, input, matched.unmatched(metrics))
        self._observations = {}
        rows = self._part.counts.rows
        for name, input in self._copied_counts.items():
            if input in rows:
                rows[name] = rows[input]

    def collect_reports(self) -> None:
        """Take in what the Python steps have reported. Call it after each job, since that is all of a step's work.

        If a step reports in a later job too, Spark has only made again some rows that were kept and then lost.
        """
        reports = self.reports.value
        reported = set()
        for key in sorted(reports):
            report = reports.pop(key)
            # A stream's steps are observed instead.
            is_batch = key.stage is None
            if is_batch and key.step in self._reported_steps:
                continue
            if is_batch:
                reported.add(key.step)
                self._part.counts.rows[key.step] += report.rows
            for line in report.rejections:
                self._part.whole.rejected.add_line(line)
        self._reported_steps |= reported

    def record(self, name: str, metrics: Mapping[str, int]) -> None:
        """Add the metrics to the counts of the step of this name, if there is one."""
        step = self._part.graph.steps.get(name)
        if step is None:
            return
        counts = self._part.counts
        if "rows" in metrics:
            counts.rows[name] += metrics["rows"]
        for input, side in zip(step.inputs, ("left", "right"), strict=False):
            if side in metrics:
                counts.add_unmatched(name, input, metrics[side])

    def _observed_metrics(self) -> dict[str, dict[str, int]]:
        """The metrics of each step that Spark has run. It never reports on one that it found no need to run."""
        if self._observations:
            # Metrics come as events, some time after their job has ended.
            self._context._jsc.sc().listenerBus().waitUntilEmpty(_MILLISECONDS_FOR_EVENTS)
        metrics = {}
        for name, observation in self._observations.items():
            # `get` would wait for ever, and PySpark has no way to ask whether it will.
            java_observation: Any = observation._jo
            if java_observation.future().isCompleted():
                metrics[name] = observation.get
        return metrics
