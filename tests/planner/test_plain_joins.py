"""The rows of a plain goal's listed plan: one for each row of its finest source, since a look-up loses none."""

import json
import subprocess
import sys

import pytest

import flowkb
from tests.support.engines import in_order, planned, ran

#: The columns of each table, as label:type, then its key and its rows.
SHOP = {
    "customers": ("id:customer_id who:who town:town_id", "id", ["1,Ann,1", "2,Bob,9", "3,Cy,1"]),
    "orders": ("id:order_id customer:customer_id amount:amount", "id", ["1,1,10", "2,2,20", "3,,70", "4,8,80"]),
    "lines": ("id:line_id order:order_id kind:kind", "id", ["1,1,tea", "2,1,jam", "3,3,tea", "4,7,oil"]),
    "towns": ("id:town_id place:place", "id", ["1,Ely", "2,Rye"]),
}
NUMBERS = ("amount", "price", "score")
FUNCTIONS = """
def shout(who):
    return {"loud": who.upper()}

def bill(who, amount):
    return {"note": who + str(amount)}

def frame(note, amount):
    return {"framed": f"[{note.lower()}]"}

def longest(rows):
    return [{"best": max(rows["note"].to_pylist())}]
"""


def step(name, inputs, output, expression=None, more=""):
    taken = " , ".join(f'[ rdfs:label "{label}" ; a ex:{label} ]' for label in inputs.split())
    code = "" if expression else f'mlv:nativeCode "join_steps:{name}" ;'
    formula = f'; fk:expression "{expression}"' if expression else ""
    return f"""ex:{output} a mlv:type ; fk:dataType "string" .
    ex:{name} a mlv:pe ; {code} {more} mlv:input [ mlv:parameter {taken} ] ;
        mlv:output [ mlv:parameter [ rdfs:label "{output}" ; a ex:{output} {formula} ] ] .
    """


STEPS = (
    step("shout", "who", "loud")
    + step("bill", "who amount", "note")
    + step("frame", "note amount", "framed")
    + step("longest", "note", "best", more="fk:clears true ;")
    + step("fallback", "who amount", "filled", "COALESCE(who, 'nobody')")
    + step("lower", "who amount", "quiet", "LOWER(who)")
)


@pytest.fixture
def tables(write, registered):
    def register(described, more=""):
        write("join_steps.py", FUNCTIONS)
        types = set()
        text = ""
        for name, (columns, key, lines) in described.items():
            fields = dict(column.split(":") for column in columns.split())
            write(f"{name}.csv", "\n".join([",".join(fields), *lines]) + "\n")
            types.update(fields.values())
            parameters = " , ".join(f'[ rdfs:label "{label}" ; a ex:{kind} ]' for label, kind in fields.items())
            declared = f"fk:key ( {' '.join(map(json.dumps, key.split()))} ) ;" if key else ""
            text += (
                f'ex:{name} a mlv:pe ; fk:file "{name}.csv" ; mlv:output [ {declared} mlv:parameter {parameters} ] .'
            )
        for name in sorted(types):
            parent = "mlv:parent type:identifier ;" if name.endswith("_id") else ""
            data_type = "integer" if parent or name in NUMBERS else "string"
            text += f'\nex:{name} a mlv:type ; {parent} fk:dataType "{data_type}" .'
        return registered(text + more)

    return register


def assert_rows(flow, expected):
    assert in_order(ran(flow, "duckdb")) == in_order(expected)


def node_names(goal):
    return [node.name for node in flowkb.read_flow(planned(goal)).nodes]


def kinds(plan):
    return [step.options["kind"] for step in plan.steps if "kind" in step.options]


@pytest.mark.parametrize(
    ("goal", "flags", "expected"),
    [
        ("amount,who", {}, [(10, "Ann"), (20, "Bob"), (70, None), (80, None)]),
        ("who,amount", {}, [("Ann", 10), ("Bob", 20), (None, 70), (None, 80)]),
        ("who,amount", {"options": {"join.kind": "left"}}, [("Ann", 10), ("Bob", 20), (None, 70), (None, 80)]),
        ("who,amount", {"options": {"join.kind": "inner"}}, [("Ann", 10), ("Bob", 20)]),
        ("who,customer_id,amount", {}, [("Ann", 1, 10), ("Bob", 2, 20), (None, None, 70), (None, 8, 80)]),
        ("place,who,amount", {}, [("Ely", "Ann", 10), (None, "Bob", 20), (None, None, 70), (None, None, 80)]),
        ("place,kind", {}, [("Ely", "tea"), ("Ely", "jam"), (None, "tea"), (None, "oil")]),
        ("loud,amount", {}, [("ANN", 10), ("BOB", 20), (None, 70), (None, 80)]),
        ("note,amount", {}, [("Ann10", 10), ("Bob20", 20), (None, 70), (None, 80)]),
        ("framed", {}, [("[ann10]",), ("[bob20]",), (None,), (None,)]),
        ("filled", {}, [("Ann",), ("Bob",), (None,), (None,)]),
        ("quiet", {}, [("ann",), ("bob",), (None,), (None,)]),
        ("best", {}, [("Bob20",)]),
    ],
)
def test_a_look_up_loses_no_row_and_no_pe_is_called_where_it_found_nothing(tables, goal, flags, expected):
    store = tables(SHOP, STEPS)
    flow = planned(goal, **flags)
    assert flowkb.validate(store, flow).findings == ()
    assert_rows(flow, expected)


@pytest.mark.parametrize("suffix", ["sql", "pig", "ktr"])
@pytest.mark.parametrize("goal", ["place,kind", "filled,amount"])
def test_an_export_gives_the_same_rows(kb, tables, goal, suffix):
    tables(SHOP, STEPS)
    flow = planned(goal)
    kb("flow convert", flow, "-o", f"flow.{suffix}").ok()
    assert_rows(f"flow.{suffix}", ran(flow, "duckdb"))


@pytest.mark.parametrize("goal", ["loud,amount", "framed"])
def test_pushing_down_keeps_the_rows(tables, goal):
    store = tables(SHOP, STEPS)
    flow = planned(goal)
    assert_rows(flowkb.push_down(store, flow), ran(flow, "duckdb"))


def test_a_call_comes_before_the_join_if_it_can_and_a_strict_formula_needs_no_guard(tables):
    tables(SHOP, STEPS)
    assert node_names("amount,loud") == ["orders", "customers", "shout", "join"]
    assert sorted(node_names("quiet")) == ["customers", "join", "lower", "orders"]


def test_the_plan_shows_the_kind_with_the_kept_side_first(kb, tables):
    store = tables(SHOP)
    (join,) = [step for step in flowkb.plan(store, "who,amount").plans[0].steps if step.id == "join"]
    assert (join.options, join.inputs) == ({"kind": "left"}, {"left": "customers.id", "right": "orders.customer"})
    assert "on orders.customer = customers.id" in kb("plan --goal who,amount").ok()
    assert kinds(flowkb.plan(store, "who,amount", options={"join.kind": "inner"}).plans[0]) == ["inner"]


def test_with_no_keys_a_join_is_inner_and_left_keeps_the_earlier_goal(tables):
    tables({name: (columns, "", lines) for name, (columns, _, lines) in SHOP.items()})
    assert_rows(planned("who,amount"), [("Ann", 10), ("Bob", 20)])
    assert_rows(planned("who,amount", options={"join.kind": "left"}), [("Ann", 10), ("Bob", 20), ("Cy", None)])


@pytest.mark.parametrize("keyless", ["orders", "customers"])
def test_one_key_is_enough_to_show_the_home(tables, keyless):
    columns, _, lines = SHOP[keyless]
    tables({**SHOP, keyless: (columns, "", lines)})
    assert_rows(planned("who,amount"), [("Ann", 10), ("Bob", 20), (None, 70), (None, 80)])


def test_one_to_one_the_earlier_goal_is_the_home(tables):
    tables({**SHOP, "ratings": ("customer:customer_id score:score", "customer", ["1,5", "8,2"])})
    assert_rows(planned("who,score"), [("Ann", 5), ("Bob", None), ("Cy", None)])
    assert_rows(planned("score,who"), [(5, "Ann"), (2, None)])
    assert_rows(planned("who,score,amount"), [("Ann", 5, 10), ("Bob", None, 20), (None, None, 70), (None, 2, 80)])


def test_the_given_fields_are_the_home(tables, write):
    tables(SHOP)
    write("given.csv", "customer_id\n1\n3\n")
    flow = planned("customer_id,amount", have="customer_id", options={"have.path": "given.csv"})
    assert_rows(flow, [(1, 10), (3, None)])


@pytest.mark.parametrize(
    ("key", "warning"),
    [
        ("id", "By their keys, the joins pair many rows of "),
        (
            "",
            "join is on only part of the key of offers (customer and season), so a row may match several of its rows.",
        ),
    ],
)
def test_a_join_that_is_no_look_up_is_inner_and_has_a_warning(tables, key, warning):
    columns, _, lines = SHOP["orders"]
    offers = ("customer:customer_id season:season price:price", "customer season", ["1,May,5", "1,June,6"])
    plan = flowkb.plan(tables({"orders": (columns, key, lines), "offers": offers}), "amount,price").plans[0]
    assert kinds(plan) == ["inner"]
    assert [text[: len(warning)] for text in plan.warnings] == [warning]


@pytest.mark.parametrize(("stream", "kind"), [("orders", "left"), ("customers", "inner")])
def test_a_stream_can_be_the_home_but_is_not_looked_up(tables, stream, kind):
    store = tables(SHOP, f"ex:{stream} fk:stream true .")
    assert kinds(flowkb.plan(store, "who,amount").plans[0]) == [kind]


def test_writing_a_plan_with_no_join_does_not_import_the_sql_parser(tables):
    tables(SHOP, STEPS)
    script = """import sys, flowkb
flowkb.write_flow(flowkb.assemble(flowkb.plan(flowkb.open_store(), "loud").plans[0]), "flow.xlm")
assert "sqlglot" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
