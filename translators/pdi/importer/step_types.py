"""The function that reads each type of step, and the checks that all steps share."""

from collections.abc import Callable
from typing import TypeAlias

from flowkb.kb.dictionary.model import OPTYPE
from flowkb.kb.errors import InputError
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.settings import check_settings
from flowkb.translators.pdi.importer.step import PdiStep, StepOutput
from flowkb.translators.pdi.importer.steps import (
    calculator,
    comparisons,
    database_lookups,
    fields,
    file_inputs,
    file_names,
    filters,
    formulas,
    groups,
    joins,
    outputs,
    pivots,
    reports,
    row_inputs,
    sorts,
    tables,
    texts,
)
from flowkb.translators.pdi.secrets import scrubbed_setting
from flowkb.translators.pdi.vocabulary import ENGINE

StepReader: TypeAlias = Callable[[PdiStep], StepOutput]

#: By the dictionary's name for the step. These take each row by itself, so several copies give what one copy does.
_ROW_BY_ROW: dict[str, StepReader] = {
    "Dummy": fields.dummy,
    "SelectValues": fields.select_values,
    "Constant": fields.constant,
    "Calculator": calculator.calculator,
    "ValueMapper": fields.value_mapper,
    "IfNull": fields.if_null,
    "FilterRows": filters.filter_rows,
    "SwitchCase": filters.switch_case,
    "ReplaceString": texts.replace_string,
    "StringOperations": texts.string_operations,
    "FieldSplitter": texts.field_splitter,
    "SplitFieldToRows3": texts.split_field_to_rows,
    "TableOutput": tables.table_output,
    "NullIf": fields.null_if,
    "StringCut": texts.string_cut,
    "Normaliser": pivots.normaliser,
    "Formula": formulas.formula_step,
    "DBLookup": database_lookups.database_lookup,
    "WriteToLog": reports.write_to_log,
}
_READERS: dict[str, StepReader] = {
    **_ROW_BY_ROW,
    "CsvInput": file_inputs.csv_input,
    "TextFileInput": file_inputs.text_file_input,
    "DataGrid": row_inputs.data_grid,
    "RowGenerator": row_inputs.row_generator,
    "RowsFromResult": row_inputs.rows_from_result,
    "TableInput": tables.table_input,
    "TextFileOutput": outputs.text_file_output,
    "RowsToResult": outputs.rows_to_result,
    "Sequence": fields.sequence,
    "SortRows": sorts.sort_rows,
    "Unique": sorts.unique,
    "GroupBy": groups.group_by,
    "MemoryGroupBy": groups.memory_group_by,
    "MergeJoin": joins.merge_join,
    "JoinRows": joins.join_rows,
    "StreamLookup": joins.stream_lookup,
    "Append": joins.append,
    "MergeRows": comparisons.merge_rows,
    "GetVariable": row_inputs.get_variable,
    "GetFileNames": file_names.get_file_names,
    "UniqueRowsByHashSet": sorts.unique_by_hash,
    "Denormaliser": pivots.denormaliser,
    "AnalyticQuery": pivots.analytic_query,
    "Abort": reports.abort,
}
#: The settings by which error handling adds fields that describe the error.
_ERROR_FIELDS = "nr_valuename|descriptions_valuename|fields_valuename|codes_valuename"


def read_step(step: PdiStep, error_handler: PdiElement | None) -> StepOutput:
    step_type = _type_of(step)
    adds_error_fields = error_handler and error_handler.text(_ERROR_FIELDS)
    # The errors of Unique rows are just the duplicates.
    if step.errors_to and (step_type != "Unique" or adds_error_fields):
        raise InputError("it sends the rows on which it fails to another step.")
    if setting := scrubbed_setting(step):
        raise InputError(f"its <{setting}> has what may be a password, and no flow keeps one.")
    _check_copies(step, step_type)
    check_settings(step, step_type)
    return _READERS[step_type](step)


def _type_of(step: PdiStep) -> str:
    """The dictionary's name for the step's type, which Hop may call otherwise."""
    dictionary = step.algebra.dictionary
    written = step.text("type").strip()
    for mapping in dictionary.native(written, ENGINE):
        if dictionary.entries[mapping.entry].category == OPTYPE and mapping.name in _READERS:
            return mapping.name
    raise InputError(f"a step of the type {written or 'none'} has no engine-neutral equivalent.")


def _check_copies(step: PdiStep, step_type: str) -> None:
    """Raise InputError if the step's rows are shared out among copies of it, and that changes its result."""
    copies = step.resolved("copies", "1").strip()
    is_partitioned = step.text("partitioning/method", "none").lower() != "none"
    partition_field = step.text("partitioning/field_name") if is_partitioned else ""
    if copies == "1" and not partition_field:
        return
    group_keys = [key.text("name") for key in step.all("group/field")]
    keeps_groups_whole = step_type.endswith("GroupBy") and partition_field in group_keys
    if not (step_type in _ROW_BY_ROW or keeps_groups_whole or step.flag("parallel")):
        raise InputError("it runs as several copies, each of which sees only some rows.")
