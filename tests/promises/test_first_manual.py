"""Calls from the manual of the first release, whose answers have to stay the same."""

import pytest

import flowkb


def test_a_step_is_named_by_its_role_even_if_its_pe_is_used_once(kb, bikes):
    question = "run --quiet --format csv --goal rider,terrain@start"
    rows = kb(f"{question} --set classify_terrain@start.hill_from=1").ok().split()[1:]
    assert sorted(rows) == ["R1,hill", "R1,hill", "R2,hill"]
    assert "no step called" in kb(f"{question} --set classify_terrain@finish.hill_from=1").refused()


def test_a_binding_at_assembly_settles_what_a_question_means(bikes):
    best = flowkb.plan(bikes, "terrain,sum(ride_time)").plans[0]

    def rows(field):
        return sorted(flowkb.run(bikes, flowkb.assemble(best, bind={"join.left": field})))

    assert rows("finish") == [("hill", 1260), ("valley", 840)]
    assert rows("start") == [("hill", 300), ("valley", 1800)]
    with pytest.raises(flowkb.MeaningError):
        flowkb.assemble(best, bind={"join.right": "id"})
