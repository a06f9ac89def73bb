"""The settings that flowkb understands, for each type of step. A step that has any other is engine-specific.

PDI and Hop add settings with each release, and one that is passed over may change the rows without a word.
An unknown setting counts for nothing only if it is empty or switched off, which is how both read one that is absent.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from flowkb.kb.errors import InputError
from flowkb.kb.xlm.markup import Tag
from flowkb.translators.pdi.importer.step import PdiStep
from flowkb.translators.pdi.variables import has_variable


@dataclass(frozen=True)
class StepSettings:
    """The settings of one type of step, as paths with spaces between them. `file/a|b` is `file/a` and `file/b`."""

    #: Those that the step's reader translates, or refuses with a reason of its own.
    read: str = ""
    #: Those that change no row: buffers, folders for temporary files, and details of a feature that the reader refuses.
    harmless: str = ""
    #: Those that the reader takes to have one of these values, which are in lower case.
    usual: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def paths(self) -> set[str]:
        """The path of each setting that may have any value."""
        paths: set[str] = set()
        for written in f"{self.read} {self.harmless} {_OF_EVERY_STEP}".split():
            alternatives = [names.split("|") for names in written.split("/")]
            paths.update("/".join(names) for names in product(*alternatives))
        return paths


_OF_EVERY_STEP = "name|type|description|distribute|copies partitioning/method|schema_name|field_name"
#: These hold a step's place on the canvas, notes of plug-ins, and the fields that a query last gave.
_DESCRIPTIONS = ("GUI", "attributes", "row-meta")
_SWITCHED_OFF = ("n", "no", "false")
#: The settings with a constant or a mask that the readers take as it is written.
_CONSTANTS = ("/nullif", "/ifnull", "/source_value", "/field_a", "case/value", "/format", "mask")

#: A currency counts only in a mask that has its sign, and such a mask is refused.
_FIELD = "fields/field/name|type|format|decimal|group|currency|length|precision"
_CONDITION = (
    "compare/condition/negated|operator|leftvalue|function|rightvalue"
    " compare/condition/value/name|type|text|length|precision|isnull|mask"
)
_AGGREGATES = "give_back_row group/field/name fields/field/aggregate|subject|type|valuefield"
_FORMULA = "field_name|value_type|value_length|replace_field"
_LISTED_FILE = "name|filemask|exclude_filemask|include_subfolders"
_ALL_FILES = ("all_files", "only_files", "files_and_folders")

#: By the dictionary's name for the step.
STEP_SETTINGS = {
    "Abort": StepSettings(read="row_threshold|message|abort_option|abort_with_error", harmless="always_log_rows"),
    "AnalyticQuery": StepSettings(read="group/field/name fields/field/aggregate|subject|type|valuefield"),
    "Append": StepSettings(read="head_name|tail_name"),
    "Calculator": StepSettings(
        read="calculation/field_name|calc_type|field_a|field_b|field_c|remove|value_type|value_length|value_precision"
        " calculation/conversion_mask|decimal_symbol|grouping_symbol",
        harmless="failIfNoFile calculation/currency_symbol",
    ),
    "Constant": StepSettings(read=f"{_FIELD} fields/field/nullif|set_empty_string"),
    "CsvInput": StepSettings(
        read=f"filename|include_filename|rownum_field|separator|enclosure|header|encoding|parallel {_FIELD}"
        " fields/field/trim_type lazy_conversion",
        harmless="filename_field|buffer_size|add_filename_result|newline_possible|format"
        " schemaDefinition|schema_definition",
    ),
    "DataGrid": StepSettings(read=f"{_FIELD} fields/field/set_empty_string data/line/item"),
    "DBLookup": StepSettings(
        read="connection|cache|cache_load_all lookup/schema|table|orderby|fail_on_multiple|eat_row_on_failure"
        " lookup/key/name|field|condition|name2 lookup/value/name|rename|default|type|trim_type",
        harmless="cache_size",
    ),
    "Denormaliser": StepSettings(
        read="key_field group/field/name fields/field/field_name|key_value|target_name|target_type|target_format"
        " fields/field/target_length|target_decimal_symbol|target_grouping_symbol|target_aggregation_type",
        harmless="fields/field/target_precision|target_currency_symbol|target_null_string",
    ),
    "Dummy": StepSettings(),
    "FieldSplitter": StepSettings(
        read=f"splitfield|delimiter|enclosure|keep_split_field {_FIELD}"
        " fields/field/id|nullif|ifnull|trimtype|trim_type",
        harmless="fields/field/idrem",
    ),
    "FilterRows": StepSettings(read=f"send_true_to|send_false_to {_CONDITION}"),
    "Formula": StepSettings(
        read=f"formula/formula_string|{_FORMULA} formulas/formula/formula|set_na|{_FORMULA}",
        harmless="formula/value_precision formulas/formula/value_precision",
    ),
    "GetFileNames": StepSettings(
        read=f"file/{_LISTED_FILE}|file_required filter/filterfiletype doNotFailIfNoFile|rownum|rownum_field"
        " filefield|limit",
        harmless="isaddresult|filename_Field|wildcard_Field|exclude_wildcard_Field|dynamic_include_subfolders",
    ),
    "GetVariable": StepSettings(read=f"{_FIELD} fields/field/variable|trim_type"),
    "GroupBy": StepSettings(
        read=f"{_AGGREGATES} all_rows|add_linenr|linenr_fieldname", harmless="directory|prefix|field_ignore"
    ),
    "IfNull": StepSettings(
        read="selectFields|selectValuesType|replaceAllByValue|replaceAllMask|setEmptyStringAll"
        " fields/field/name|value|mask|set_empty_string valuetypes/valuetype/name|value|mask|set_empty_string"
    ),
    "JoinRows": StepSettings(read=f"main {_CONDITION}", harmless="directory|prefix|cache_size"),
    "MemoryGroupBy": StepSettings(read=_AGGREGATES),
    "MergeJoin": StepSettings(read="join_type|step1|step2|transform1|transform2 keys_1|keys_2/key"),
    "MergeRows": StepSettings(
        read="reference|compare|flag_field keys/key values/value", harmless="align_input_layouts"
    ),
    "Normaliser": StepSettings(read="typefield fields/field/name|value|norm"),
    "NullIf": StepSettings(read="fields/field/name|value"),
    "ReplaceString": StepSettings(
        read="fields/field/in_stream_name|out_stream_name|use_regex|replace_string|whole_word|case_sensitive"
        " fields/field/replace_by_string|replace_field_by_string|set_empty_string"
    ),
    "RowGenerator": StepSettings(
        read=f"limit|never_ending {_FIELD} fields/field/nullif|set_empty_string",
        harmless="interval_in_ms|row_time_field|last_time_field",
    ),
    "RowsFromResult": StepSettings(read=_FIELD),
    "RowsToResult": StepSettings(),
    "SelectValues": StepSettings(
        read="fields/select_unspecified fields/field/name|rename|length fields/remove/name"
        " fields/meta/name|rename|type|length|precision|conversion_mask|decimal_symbol|grouping_symbol|storage_type",
        harmless="fields/field/precision fields/meta/currency_symbol|encoding|date_format_lenient|date_format_locale",
        usual={"fields/meta/roundingType": ("half_even",), "fields/meta/date_format_timezone": ("utc", "gmt")},
    ),
    "Sequence": StepSettings(
        read="valuename|use_database|counter_name|start_at|increment_by|max_value",
        harmless="connection|schema|seqname",
        usual={"use_counter": ("y",)},
    ),
    "SortRows": StepSettings(
        read="unique_rows fields/field/name|ascending|case_sensitive|collator_enabled|presorted",
        harmless="directory|prefix|sort_prefix|sort_size|free_memory|compress|compress_variable"
        " fields/field/collator_strength",
    ),
    "SplitFieldToRows3": StepSettings(
        read="splitfield|delimiter|delimiter_is_regex|newfield|rownum|rownum_field|resetrownumber"
    ),
    "StreamLookup": StepSettings(
        read="from lookup/key/name|field lookup/value/name|rename|default",
        harmless="input_sorted|preserve_memory|sorted_list|integer_pair lookup/value/type",
    ),
    "StringCut": StepSettings(read="fields/field/in_stream_name|out_stream_name|cut_from|cut_to"),
    "StringOperations": StepSettings(
        read="fields/field/in_stream_name|out_stream_name|trim_type|lower_upper|padding_type|pad_char|pad_len"
        " fields/field/init_cap|mask_xml|digits|remove_special_characters"
    ),
    "SwitchCase": StepSettings(
        read="fieldname|use_contains|case_value_type|case_value_format|case_value_decimal|case_value_group"
        " default_target_step|default_target_transform cases/case/value|target_step|target_transform"
    ),
    "TableInput": StepSettings(
        read="connection|sql|limit|variables_active|execute_each_row",
        harmless="lookup|lazy_conversion_active|cached_row_meta_active",
    ),
    "TableOutput": StepSettings(
        read="connection|schema|table|truncate|specify_fields fields/field/column_name|stream_name"
        " partitioning_enabled|tablename_in_field|return_keys|ignore_errors|only_when_have_rows",
        harmless="commit|use_batch|partitioning_field|partitioning_daily|partitioning_monthly"
        " tablename_field|tablename_in_table|return_field",
    ),
    "TextFileInput": StepSettings(
        read=f"file/{_LISTED_FILE}|type|compression files/file/{_LISTED_FILE} file_type|compression|parallel"
        " separator|enclosure|escapechar|header|nr_headerlines|noempty|encoding|limit|rownum|rownum_field|rownumByFile"
        " accept_filenames|include|footer|line_wrapped|layout_paged|error_ignored"
        f" {_FIELD} fields/field/nullif|ifnull|position|trim_type|repeat",
        harmless="file/file_required files/file/file_required format|enclosure_breaks|add_to_result_filenames"
        " chunk_size|read_ahead_blocks|schema_definition|date_format_lenient|date_format_locale"
        " accept_field|accept_stepname|accept_transform_name|passing_through_fields|include_field"
        " nr_footerlines|nr_wraps|nr_lines_per_page|nr_lines_doc_header"
        " skip_bad_files|file_error_field|file_error_message_field"
        " error_line_skipped|error_count_field|error_fields_field|error_text_field"
        " bad_line_files_destination_directory|bad_line_files_extension"
        " error_line_files_destination_directory|error_line_files_extension"
        " line_number_files_destination_directory|line_number_files_extension",
        usual={"length": ("characters",), "file/type_filter": _ALL_FILES, "files/file/type_filter": _ALL_FILES},
    ),
    "TextFileOutput": StepSettings(
        read="separator|enclosure|header|footer|compression|encoding|endedLine|fileNameInField|format"
        " file/name|extention|extension|splitevery|is_command|servlet_output|append"
        f" file/add_date|add_time|SpecifyFormat|split|haspartno {_FIELD} fields/field/nullif|trim_type",
        harmless="enclosure_forced|enclosure_fix_disabled|fileNameField|create_parent_folder|schema_definition"
        " file/pad|create_parent_folder|do_not_open_new_file_init|date_time_format|add_to_result_filenames",
        usual={"fields/field/roundingType": ("half_even",)},
    ),
    "Unique": StepSettings(
        read="count_rows|count_field|reject_duplicate_row fields/field/name|case_insensitive",
        harmless="error_description",
    ),
    "UniqueRowsByHashSet": StepSettings(
        read="store_values fields/field/name", harmless="reject_duplicate_row|error_description"
    ),
    "ValueMapper": StepSettings(
        read="field_to_use|target_field|target_type|non_match_default|keep_original_value_on_non_match"
        " fields/field/source_value|target_value"
    ),
    "WriteToLog": StepSettings(
        read="loglevel|limitRows|limitRowsNumber|logmessage fields/field/name", harmless="displayHeader"
    ),
}


def check_settings(step: PdiStep, step_type: str) -> None:
    """Raise InputError if the step has a setting that its reader would pass over, and that may change its rows."""
    known = STEP_SETTINGS[step_type]
    settings = list(_settings_in(step.tag, ""))
    for path, value in settings:
        if path not in known.paths and value.lower() not in known.usual.get(path, _SWITCHED_OFF):
            raise InputError(f"it has the setting <{path}>, whose effect on the rows flowkb does not know.")
        is_constant = path.endswith(_CONSTANTS) and not path.endswith("filemask")
        if is_constant and step.transformation.is_hop_pipeline and has_variable(value):
            raise InputError(f"its <{path}> has a variable, and flowkb does not know whether Hop fills it in there.")

    locales = [value for path, value in settings if path.endswith("date_format_locale")]
    names_months = any("MMM" in value for path, value in settings if path.endswith(_CONSTANTS))
    if names_months and not all(locale.startswith("en") for locale in locales):
        raise InputError("its dates have the names of months in a language other than English.")


def _settings_in(parent: Tag, prefix: str) -> Iterator[tuple[str, str]]:
    """The path and the text of each setting below the element that is not empty."""
    for tag in parent.children:
        # The parts of a condition are conditions, to any depth.
        path = (prefix + tag.name).replace("condition/conditions/condition", "condition")
        if path in _DESCRIPTIONS:
            continue
        if tag.children:
            yield from _settings_in(tag, f"{path}/")
        elif tag.text.strip():
            yield path, tag.text.strip()
