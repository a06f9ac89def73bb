"""Calling a PE's function on Arrow batches. The function sees its inputs, and the other columns are carried past it.

A step's *form* says how its function takes rows:

    row        one call for each row, with a keyword argument for each input
    batch      one call for each batch
    holistic   one call for all rows
    clearing   one call for all rows, whose result replaces them, so that nothing is carried
"""

import inspect
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import repeat
from typing import Any, TypeAlias

import pyarrow as pa

from flowkb.connectors.arrow_types import schema_of
from flowkb.connectors.interrupts import STOPPING, stop_if_asked
from flowkb.connectors.python_values import array_of, named_rows, values_of
from flowkb.connectors.shown_values import row_text
from flowkb.connectors.text_values import MisfitError
from flowkb.engines.runtime.code import PeCode, cause_of
from flowkb.engines.runtime.pe_batches import BatchAssembler
from flowkb.engines.runtime.pe_results import (
    MOST_ROWS,
    ResultError,
    ReturnedColumns,
    ReturnedRow,
    columns_of_rows,
    finish_sink,
    outputs_getter,
    returned_columns,
    returned_rows,
)
from flowkb.engines.runtime.steps import CallStep, is_end
from flowkb.kb.errors import FlowkbError, InputError, RunError, listing

#: A row function's results are passed on early if they have this many bytes.
_MOST_BYTES = 32_000_000
#: A function that calls `sys.exit` has failed like any other.
_FAILURES = (Exception, SystemExit)

#: What to do with a row on which the function fails. It takes the node, the cause and the row.
SetAside: TypeAlias = Callable[[str, str, dict[str, Any]], None]


@dataclass(frozen=True)
class PeCaller:
    """One step's function with its options. It can be sent to another process."""

    step: CallStep
    code: PeCode
    options: dict[str, Any]
    #: The data type of each column that reaches the step.
    input_columns: Mapping[str, str]

    def check(self) -> None:
        """Raise InputError unless the function can be imported, and takes what it will be given."""
        function = self.code.function()
        keyword_columns = self.keyword_columns(function)
        keywords = dict.fromkeys([*self.options, *(keyword_columns or ())])
        positional = ["its rows"] if self.step.inputs and keyword_columns is None else []
        try:
            inspect.signature(function).bind(*positional, **keywords)
        except TypeError as error:
            given = listing([*positional, *keywords]) or "nothing"
            raise InputError(
                f"{self.step.title} calls {self.step.code} with {given}, which does not fit it: {error}."
            ) from None
        except ValueError:
            # Some built-in functions have no signature.
            return

    def call(self, batches: Iterable[pa.RecordBatch], set_aside: SetAside | None) -> Iterator[pa.RecordBatch]:
        """The step's rows. For a source there are no batches, and for a sink no rows.

        With no `set_aside`, a row on which the function fails raises RunError.
        """
        function = _ImportedFunction(self, set_aside)
        if not self.step.inputs:
            yield from function.call_as_source()
        elif self.step.form == "row":
            for batch in batches:
                for start in range(0, batch.num_rows, MOST_ROWS):
                    yield from function.call_on_each_row(batch.slice(start, MOST_ROWS))
        elif is_end(self.step):
            function.call_as_sink(batches)
        elif self.step.form == "batch":
            for batch in batches:
                if batch.num_rows:
                    yield from function.call_on_batch(batch)
        else:
            yield from function.call_on_all_rows(pa.Table.from_batches(batches, schema_of(self.input_columns)))

    def keyword_columns(self, function: Callable[..., Any]) -> dict[str, str] | None:
        """The column for each keyword argument, or None if the function takes its rows as one argument."""
        step = self.step
        arguments = dict(step.arguments)
        try:
            parameters = inspect.signature(function).parameters
        except ValueError:
            return arguments if step.form == "row" else None

        if step.form != "row":
            names_its_inputs = bool(arguments) and arguments.keys() <= parameters.keys()
            return arguments if names_its_inputs and not is_end(step) else None
        if not is_end(step):
            return arguments

        # A sink also gets each other column that it asks for by name, or all of them if it has **keywords.
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        columns = {}
        for name in self.input_columns:
            if (takes_any or name in parameters) and name not in self.options:
                columns[name] = name
        return columns | arguments


class _ImportedFunction:
    """The function in the process that calls it, with one method for each way to call it."""

    def __init__(self, caller: PeCaller, set_aside: SetAside | None) -> None:
        self._step = caller.step
        self._options = caller.options
        self._input_columns = caller.input_columns
        self._function = caller.code.function()
        self._keyword_columns = caller.keyword_columns(self._function)
        self._set_aside = set_aside
        self._assembler = BatchAssembler(caller.step)
        #: The parameters that are given a decimal, and are annotated as a float.
        self._taking_floats = set()
        floats = _float_parameters(self._function)
        for label, column in (self._keyword_columns or {}).items():
            if label in floats and self._input_columns[column].startswith("decimal"):
                self._taking_floats.add(label)

    def call_on_each_row(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        # The loop is the hottest of a run, so what it needs is looked up before it.
        function, parameters = _taking_values(self._function, self._keyword_columns or {}, self._options)
        labels = self._assembler.labels
        outputs_of = outputs_getter(labels)
        is_sink = is_end(self._step)
        gives_bytes = "binary" in self._step.columns.values()
        keeps_dicts = not is_sink and not gives_bytes
        is_stopping = STOPPING.is_set

        results: list[ReturnedRow] = []
        # For each of the results, the position of the input row that it is for.
        positions: list[int] = []
        size = 0
        for position, values in enumerate(self._values_by_row(batch, parameters)):
            if is_stopping():
                raise KeyboardInterrupt
            try:
                returned = function(*values)
                # Most functions return one plain dict. One that lacks an output is left to `returned_rows`.
                if keeps_dicts and type(returned) is dict:
                    try:
                        results.append(outputs_of(returned))
                    except KeyError:
                        pass
                    else:
                        positions.append(position)
                        continue
                if is_sink:
                    finish_sink(returned)
                    continue
                rows = returned_rows(returned, labels, outputs_of)
            except _FAILURES as error:
                self._reject_row(error, batch, position)
                continue
            if len(rows) > 1 and self._step.one_row_at_most:
                raise self._assembler.several_rows_error(batch, position)
            results += rows
            positions += repeat(position, len(rows))
            if gives_bytes:
                size += _bytes_in(columns_of_rows(rows, labels))
            if len(results) >= MOST_ROWS or size > _MOST_BYTES:
                yield self._batch_of_rows(batch, positions, results)
                results = []
                positions = []
                size = 0
        if results:
            yield self._batch_of_rows(batch, positions, results)

    def call_on_batch(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """The step's rows for one batch. A batch that fails is halved until the rows at fault are found."""
        stop_if_asked()
        has_given_rows = False
        try:
            for columns in returned_columns(self._call_with_columns(batch)):
                result = self._assembler.from_returned(batch, columns)
                has_given_rows = True
                yield result
        except _FAILURES as error:
            if batch.num_rows == 1:
                self._reject_row(error, batch, 0)
                return
            # A second call would give some rows twice. And a result of the wrong shape is no row's fault.
            if has_given_rows or isinstance(error, FlowkbError | ResultError):
                raise self._failure(error) from error
            half = batch.num_rows // 2
            yield from self.call_on_batch(batch.slice(0, half))
            yield from self.call_on_batch(batch.slice(half))

    def call_on_all_rows(self, table: pa.Table) -> Iterator[pa.RecordBatch]:
        """The step's rows, from one call.

        The function gets the rows sorted by its inputs and then by all else, so that no engine's order shows.
        """
        is_clearing = self._step.form == "clearing"
        if not table.num_rows and not is_clearing:
            return
        sort_keys = dict.fromkeys([*self._step.arguments.values(), *table.column_names])
        table = table.sort_by([(name, "ascending") for name in sort_keys]).combine_chunks()
        if is_clearing:
            given = table
            carried = None
        else:
            given = carried = table.to_batches()[0]
        try:
            for columns in returned_columns(self._call_with_columns(given)):
                yield self._assembler.from_returned(carried, columns)
        except _FAILURES as error:
            raise self._failure(error) from error

    def call_as_source(self) -> Iterator[pa.RecordBatch]:
        try:
            for columns in returned_columns(self._function(**self._options)):
                yield self._assembler.from_returned(None, columns)
        except _FAILURES as error:
            raise self._failure(error) from error

    def call_as_sink(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Give the function all the rows in one reader.

        That has every column, and then a copy of each input under its label. Its metadata lists those copies.
        """
        column_of = {name: name for name in self._input_columns} | dict(self._step.arguments)
        copies = [label for label in self._step.arguments if label not in self._input_columns]
        schema = schema_of({label: self._input_columns[name] for label, name in column_of.items()})
        schema = schema.with_metadata({"copies": "\n".join(copies)})

        def relabelled() -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield pa.RecordBatch.from_arrays([batch.column(name) for name in column_of.values()], schema=schema)

        try:
            self._function(pa.RecordBatchReader.from_batches(schema, relabelled()), **self._options)
        except _FAILURES as error:
            raise self._failure(error) from error

    def _values_by_row(self, batch: pa.RecordBatch, parameters: list[str]) -> Iterable[tuple[Any, ...]]:
        """For each row, the value of each of these parameters."""
        if not self._keyword_columns:
            return repeat((), batch.num_rows)
        columns = []
        for parameter in parameters:
            name = self._keyword_columns[parameter]
            values = values_of(batch.column(name), name)
            if parameter in self._taking_floats:
                values = [None if value is None else float(value) for value in values]
            columns.append(values)
        return zip(*columns, strict=True)

    def _call_with_columns(self, rows: pa.RecordBatch | pa.Table) -> Any:
        columns = {label: rows.column(name) for label, name in self._step.arguments.items()}
        if self._keyword_columns is not None:
            return self._function(**columns, **self._options)
        return self._function(type(rows).from_pydict(columns), **self._options)

    def _batch_of_rows(self, batch: pa.RecordBatch, positions: list[int], results: list[ReturnedRow]) -> pa.RecordBatch:
        """A row function's results as a batch. An input row is rejected if any of its results has a wrong type."""
        while True:
            columns = columns_of_rows(results, self._assembler.labels)
            try:
                return self._assembler.side_by_side(batch.take(array_of(positions, pa.int64())), columns)
            except MisfitError as error:
                rejected = positions[error.place]
                self._reject_row(error, batch, rejected)
                results = [row for row, position in zip(results, positions, strict=True) if position != rejected]
                positions = [position for position in positions if position != rejected]

    def _reject_row(self, error: BaseException, batch: pa.RecordBatch, position: int) -> None:
        """Set the row aside if that is asked for, or else raise RunError."""
        cause = _cause(error)
        (row,) = named_rows(batch.slice(position, 1))
        if self._set_aside is None:
            advice = "With --rejects FILE, such rows are set aside."
            raise RunError(f"{self._step.title} failed on the row {row_text(row)}: {cause}\n{advice}") from error
        self._set_aside(self._step.title, cause, row)

    def _failure(self, error: BaseException) -> RunError:
        """The error for a failure that no one row is known to have caused."""
        return RunError(f"{self._step.title} failed: {_cause(error)}")


def _float_parameters(function: Callable[..., Any]) -> set[str]:
    """The parameters whose annotations allow a float and no Decimal, with which a float cannot be multiplied."""
    try:
        hints = typing.get_type_hints(function)
    except (NameError, TypeError, SyntaxError, AttributeError):
        return set()
    floats = set()
    for label, hint in hints.items():
        is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
        allowed = typing.get_args(hint) if is_union else (hint,)
        if float in allowed and Decimal not in allowed:
            floats.add(label)
    return floats


def _cause(error: BaseException) -> str:
    """What the function did wrong. A stop, or an error of flowkb's own, is not its doing, and is raised again."""
    stop_if_asked()
    if isinstance(error, FlowkbError):
        raise error
    if isinstance(error, MisfitError):
        return f"its output {error.__notes__[0]!r} is wrong: {error.cause}"
    if isinstance(error, ResultError):
        return str(error)
    return cause_of(error)


def _taking_values(
    function: Callable[..., Any], keyword_columns: Mapping[str, str], options: Mapping[str, Any]
) -> tuple[Callable[..., Any], list[str]]:
    """A row function as one that takes only a row's values, by position; and the parameter for each of those.

    Where its first parameters are the inputs, it is called with no dict of keywords, which is far quicker.
    """
    if inspect.isfunction(function) and not function.__code__.co_posonlyargcount:
        code = function.__code__
        first_parameters = code.co_varnames[: code.co_argcount][: len(keyword_columns)]
        if keyword_columns.keys() == set(first_parameters):
            return partial(function, **options) if options else function, list(first_parameters)

    def with_keywords(*values: Any) -> Any:
        return function(**dict(zip(keyword_columns, values, strict=True)), **options)

    return with_keywords, list(keyword_columns)


def _bytes_in(columns: ReturnedColumns) -> int:
    size = 0
    for column in columns.values():
        for value in column:
            if isinstance(value, bytes):
                size += len(value)
    return size
