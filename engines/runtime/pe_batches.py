"""The batches that a CallStep gives: its function's results, beside the columns that are carried past it."""

from collections import Counter

import pyarrow as pa

from flowkb.connectors.arrow_types import conform, schema_of
from flowkb.connectors.python_values import named_rows
from flowkb.connectors.shown_values import row_text
from flowkb.connectors.text_values import MisfitError
from flowkb.engines.runtime.pe_results import ResultError, ReturnedColumns, check_labels
from flowkb.engines.runtime.steps import CallStep
from flowkb.kb.errors import RunError

#: The column in which a batch function says which input row each of its rows is for.
ROW = "_row"


class BatchAssembler:
    def __init__(self, step: CallStep) -> None:
        self._step = step
        self._schema = schema_of(step.columns)
        #: The outputs of the function that the step uses.
        self.labels = list(dict.fromkeys(step.results.values()))

    def from_returned(self, inputs: pa.RecordBatch | None, results: ReturnedColumns) -> pa.RecordBatch:
        """The columns that a function returned, checked, and put beside the `inputs` that they are for, if any."""
        check_labels(list(results), self.labels)
        lengths = {len(column) for column in results.values()}
        if inputs is not None and ROW in results:
            inputs = self._rows_named(inputs, results[ROW])
        if len(lengths) > 1:
            raise ResultError("the columns of its result differ in length")
        if inputs is not None and lengths - {inputs.num_rows}:
            raise ResultError(f"it gave {min(lengths):,} rows for {inputs.num_rows:,}, with no {ROW} to say for which")
        return self.side_by_side(inputs, results)

    def side_by_side(self, inputs: pa.RecordBatch, results: ReturnedColumns) -> pa.RecordBatch:
        """One batch from inputs and results that match row for row.

        A result that is not of its column's type raises MisfitError, with the label of the output as its note.
        """
        arrays = []
        for column in self._schema:
            label = self._step.results.get(column.name)
            if label is None:
                arrays.append(inputs.column(column.name))
                continue
            try:
                arrays.append(conform(results[label], column.type))
            except MisfitError as error:
                error.add_note(label)
                raise
        return pa.RecordBatch.from_arrays(arrays, schema=self._schema)

    def several_rows_error(self, inputs: pa.RecordBatch, position: int) -> RunError:
        """The error for a function that gave several rows for this input row, where the plan relies on one."""
        (row,) = named_rows(inputs.slice(position, 1))
        cause = f"gave several rows for {row_text(row)}, which a total would count again"
        return RunError(f"{self._step.title} {cause}. Describe it with `fk:oneToMany true`, and plan again.")

    def _rows_named(self, inputs: pa.RecordBatch, row_column: object) -> pa.RecordBatch:
        try:
            positions = conform(row_column, pa.int64())
            named = inputs.take(positions)
        except (MisfitError, pa.ArrowException):
            raise ResultError(f"its {ROW} must be from 0 to {inputs.num_rows - 1}") from None
        if self._step.one_row_at_most and len(positions.unique()) < len(positions):
            ((most_repeated, _times),) = Counter(positions.to_pylist()).most_common(1)
            raise self.several_rows_error(inputs, most_repeated)
        return named
