"""Small cases that the test against the definition found."""

import pytest

import flowkb
from flowkb.api.rival_plans import plans_to_choose_from
from tests.planner.meaning.schemas import Table, write_catalogue
from tests.support.engines import in_order


def table(name, fields, key, rows, default_way=None):
    """`fields` has `label:type`, or one word for both."""
    types = {field.partition(":")[0]: field.rpartition(":")[2] for field in fields.split()}
    rows = [dict(zip(types, row, strict=True)) for row in rows]
    return Table(name, types, tuple(key.split()), default_way=default_way, rows=rows)


TABLES = [
    table("staff", "staff_id boss:staff_id pay", "staff_id", [(1, None, 30), (2, 1, 20), (None, 1, 10), (None, 1, 10)]),
    table("visits", "visitor:staff_id visit_tag", "", [(1, "a"), (1, "a"), (2, "b")]),
    table("parts", "part_id part_tag", "part_id", [(1, "nut"), (2, "bolt")]),
    table("suppliers", "supplier_id supplier_tag", "supplier_id", [(1, "Ash"), (2, "Elm")]),
    table(
        "offers",
        "offered:part_id offerer:supplier_id price",
        "offered offerer",
        [(1, 1, 5), (2, 1, 7)],
    ),
    table(
        "lines",
        "line_id part:part_id supplier:supplier_id quantity",
        "line_id",
        [(1, 1, 1, 10), (2, 2, 2, 20)],
    ),
    table("loans", "loan_id lender:bank_id loan_tag", "loan_id", [(1, 1, "car"), (2, 2, "house")]),
    table("payments", "payment_id loan:loan_id paid", "payment_id", [(1, 1, 3), (2, 2, 4)]),
    table("terms", "of_loan:loan_id of_bank:bank_id rate", "of_loan of_bank", [(1, 1, 8), (2, 1, 9)]),
    table("banks", "bank_id bank_tag", "bank_id", [(1, "North"), (2, "South")]),
    table("pupils", "pupil_id tutor:pupil_id", "pupil_id", [(1, None), (2, 1), (3, 1)], default_way="tutor"),
    table("clerks", "clerk_id", "clerk_id", [(1,), (2,)]),
    table("areas", "area_id covered_by:clerk_id area_tag", "area_id", [(1, 1, "east"), (2, 1, "west")]),
    table("sales", "sale_id sold_by:clerk_id freight", "sale_id", [(1, 1, 20), (2, 1, 30), (3, 1, 5)]),
    table("singers", "singer_id singer_tag", "singer_id", [(1, "Ann"), (2, "Bob")]),
    table("leads", "lead:singer_id stand_in:singer_id nights", "lead", [(1, 2, 9)], default_way="stand_in"),
    table("teams", "team_id captain:player_id team_tag", "team_id", [(1, 1, "Reds")]),
    table("players", "player_id team:team_id player_tag", "player_id", [(1, 1, "Ann"), (2, 1, "Bob")]),
    table("goals", "goal_id scorer:player_id half", "goal_id", [(1, 1, 1), (2, 2, 2)]),
    table("carriers", "carrier_id", "carrier_id", [(1,), (2,)]),
    table("tariffs", "of_carrier:carrier_id zone fee", "of_carrier zone", [(1, 1, 5), (2, 1, 7)]),
    table("trips", "trip_id haulier:carrier_id zone", "trip_id", [(1, 1, 1)]),
    table("parcels", "parcel_id carrier:carrier_id trip:trip_id weight", "parcel_id", [(1, 2, 1, 3)]),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    made = flowkb.init_store(folder / ".kb")
    flowkb.register(made, write_catalogue(TABLES, folder))
    return made


def answer(store, goal, **arguments):
    (plan,) = plans_to_choose_from(store, goal, **arguments).plans
    return in_order(flowkb.run(store, flowkb.assemble(plan)))


def test_a_count_of_a_key_counts_the_rows_whatever_else_has_its_type(store):
    assert answer(store, "count(staff_id),count(staff_id) filter (where pay < 25)") == [(4, 3)]


def test_rows_whose_key_is_null_are_each_taken_once(store):
    where = "visit_tag = 'a' OR pay < 15"
    assert answer(store, "sum(pay)", where=where, source="staff") == [(50,)]
    assert answer(store, "pay", where=where) == [(10,), (10,), (30,)]


@pytest.mark.parametrize("role", ["offerer", "offers"])
def test_a_role_starts_anew_on_a_field_that_its_row_was_joined_on(store, role):
    assert answer(store, f"supplier_tag@{role},sum(quantity)") == [("Ash", 10), (None, 20)]


def test_a_key_that_two_rows_complete_is_one_way(store):
    assert answer(store, "rate,sum(paid)") == [(8, 3), (None, 4)]


def test_a_plain_goal_runs_as_it_is_listed_though_its_tables_could_be_joined_on_a_wider_key(store):
    goal = "loan_tag,rate"
    (listed,) = flowkb.plan(store, goal, top=1).plans
    assert flowkb.choose_plan(store, goal).steps == listed.steps
    assert answer(store, goal) == [("car", 8), ("house", 9)]


def test_a_count_of_a_key_counts_the_rows_though_another_field_of_its_type_is_the_default_way(store):
    assert answer(store, "count(pupil_id)") == [(3,)]
    assert answer(store, "count(pupil_id@tutor)") == [(2,)]


def test_an_overlap_does_not_settle_whose_rows_a_sum_of_constants_counts(store):
    goal = "area_tag,sum(if(freight > 10, 1, 0))"
    (reason,) = flowkb.plan(store, goal).reasons
    assert reason.kind == "unclear"
    assert "--source areas." in reason.details[0]
    assert "--source sales and --allow-overlap" in reason.details[1]
    assert answer(store, goal, source="areas") == [("east", 1), ("west", 1)]
    assert answer(store, goal, source="sales", allow_overlap=True) == [("east", 2), ("west", 2)]


def test_a_key_that_is_put_together_from_two_rows_is_told_field_by_field(store):
    plans = plans_to_choose_from(store, "fee,sum(weight)").plans
    assert [plan.meaning.partition(", by ")[2] for plan in plans] == [
        "the fee of its trips' tariffs",
        "the fee of the tariffs for its carrier and the zone of its trips",
    ]


def test_a_condition_inside_one_count_does_not_narrow_a_count_of_different_keys(store):
    assert answer(store, "count(distinct clerk_id),count(*) filter (where freight > 10)") == [(2, 2)]
    assert answer(store, "count(distinct clerk_id),count(*)", where="freight > 10") == [(1, 2)]


def test_a_role_that_is_a_key_and_a_reference_means_the_row_that_it_refers_to(store):
    assert answer(store, "singer_tag@lead,singer_tag@stand_in,sum(nights)") == [("Ann", "Bob", 9)]


@pytest.mark.parametrize("goal", ["team_tag,player_tag", "player_tag,team_tag"])
def test_tables_that_refer_to_each_other_are_two_meanings_in_any_order(store, goal):
    plans = plans_to_choose_from(store, goal).plans
    assert sorted(plan.roles["--source"] for plan in plans) == ["players", "teams"]
    assert len(answer(store, goal, source="players")) == 2
    assert len(answer(store, goal, source="teams")) == 1


def test_the_two_joins_of_tables_that_refer_to_each_other_are_told_apart(store):
    counts = {}
    for plan in plans_to_choose_from(store, "count(team_id)", where="half = 2").plans:
        (picked,) = flowkb.plan(store, "count(team_id)", where="half = 2", pick=plan.id).plans
        counts[plan.meaning.partition("that of ")[2]] = list(flowkb.run(store, flowkb.assemble(picked)))
    assert counts == {
        "the goals of its players by captain and player_id)": [(0,)],
        "the goals of its players by team_id and team)": [(1,)],
    }
