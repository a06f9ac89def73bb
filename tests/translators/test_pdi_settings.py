"""A setting of a step is translated, or the step is engine-specific. None is passed over."""

from pathlib import Path

import pytest

import flowkb
from tests.support.kettle import fields, grid, pipeline, step, transformation
from tests.translators.stores import read, store

NUMBER = grid("in", "x:Number", "4.41")


def rows(file):
    return list(flowkb.run(store(), file, counts=False))


def as_text(**more):
    return step("s", "SelectValues", fields={"meta": {"name": "x", "type": "String", "conversion_mask": "#.0", **more}})


@pytest.mark.parametrize(
    ("unknown", "reason"),
    [
        (as_text(roundingType="up"), "<fields/meta/roundingType>"),
        (as_text(date_format_timezone="Asia/Tokyo"), "<fields/meta/date_format_timezone>"),
        (as_text(conversion_mask="d MMM", date_format_locale="de_DE"), "other than English"),
        (step("s", "Dummy", next_years={"option": True}), "<next_years/option>"),
        (step("s", "Dummy", custom_distribution="LoadBalance"), "<custom_distribution>"),
        (step("s", "Sequence", valuename="n", use_counter=False), "<use_counter>"),
        (step("s", "Constant", fields=fields("c", nullif="${C}")), "has a variable"),
    ],
)
def test_a_step_with_a_setting_that_is_not_understood_is_engine_specific(unknown, reason):
    flow = read(pipeline(NUMBER, unknown))
    assert [node.name for node in flow.nodes if node.optype == "EngineSpecific"] == ["s"]
    assert reason in " ".join(flow.notes)


def test_a_setting_that_is_usual_empty_or_off_changes_nothing():
    assert rows(pipeline(NUMBER, as_text(roundingType="half_even", new_text="", new_flag=False))) == [("4.4",)]


def test_a_running_average_of_integers_keeps_its_fraction():
    average = {"aggregate": "so_far", "subject": "n", "type": "CUM_AVG"}
    running = step("avg", "GroupBy", all_rows=True, fields={"field": average})
    assert rows(pipeline(grid("in", "n:Integer", "1", "2", ""), running)) == [(1, 1), (2, 1.5), (None, 1.5)]


@pytest.mark.parametrize(("saved", "found"), [(pipeline, "other"), (transformation, "${FALLBACK}")])
def test_only_hop_fills_in_the_default_of_a_lookup(saved, found):
    wanted = {"key": {"name": "k", "field": "code"}, "value": {"name": "label", "default": "${FALLBACK}"}}
    look = step("look", "StreamLookup", lookup=wanted, **{"from": "ref"})
    steps = [grid("in", "k", "a"), grid("ref", "code label", "b,Bee"), look]
    assert rows(saved(*steps, hops="in>look ref>look", parameters={"FALLBACK": "other"})) == [("a", found)]


@pytest.mark.parametrize(
    ("saved", "replacement", "result"),
    [
        (pipeline, "\\", r"a\b"),
        (pipeline, r"\1\$1", r"a\1\/b"),
        (transformation, r"\1\$1\\$1\n", r"a1$1\/nb"),
    ],
)
def test_a_replacement_means_the_same_in_a_field_and_as_a_constant(saved, replacement, result):
    search = {"in_stream_name": "s", "use_regex": True, "replace_string": "(/)"}
    by_field = search | {"out_stream_name": "one", "replace_field_by_string": "by"}
    by_constant = search | {"out_stream_name": "other", "replace_by_string": replacement}
    swap = step("swap", "ReplaceString", fields={"field": [by_field, by_constant]})
    assert rows(saved(grid("in", "s by", f"a/b,{replacement}"), swap))[0][2:] == (result, result)


def test_hops_list_of_files_is_read(write):
    write("in.txt", "ab\n")
    write("more/1.txt", "cd\n")
    listed = {"file": [{"name": "in.txt"}, {"name": "more", "filemask": r".*\.txt"}]}
    second_letter = fields("k", position=1, length=1)
    reading = step("in", "TextFileInput2", files=listed, file_type="Fixed", fields=second_letter)
    assert rows(pipeline(reading)) == [("b",), ("d",)]


def test_an_output_trims_and_an_empty_string_overrides_a_constant():
    constant = step("c", "Constant", fields=fields("c", nullif="left over", set_empty_string=True))
    saving = step("out", "TextFileOutput", separator=",", file={"name": "out"}, fields=fields("s c", trim_type="both"))
    rows(transformation(grid("in", "s", " a "), constant, saving))
    assert Path("out").read_text() == "a,\n"


@pytest.mark.parametrize(("keeps", "default", "result"), [(False, "", None), (True, "other", "a")])
def test_hops_value_mapper_says_whether_it_keeps_a_value_with_no_match(keeps, default, result):
    choices = {"keep_original_value_on_non_match": keeps, "non_match_default": default}
    pairs = {"field": {"source_value": "b", "target_value": "Bee"}}
    mapper = step("map", "ValueMapper", field_to_use="k", fields=pairs, **choices)
    assert rows(pipeline(grid("in", "k", "a"), mapper)) == [(result,)]
