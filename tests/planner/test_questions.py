"""Filters, totals and roles: the rows that they give, and the totals that are never offered."""

import json
import re
import shutil
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowkb
from examples.case_studies import made_data
from flowkb.kb.expressions.model import Call, Constant, Name, Parameter
from flowkb.kb.expressions.parser import parse_expression
from flowkb.kb.expressions.printer import to_text
from flowkb.kb.xlm.conventions import quoted
from tests.support.engines import every_engine, in_order, planned, rows
from tests.support.odd_labels import LABELS, store_with_odd_labels
from tests.support.turtle import HEADER, pe

FILES = {
    "people": (
        "id:person name:person_name boss:boss town:town_id",
        "id",
        ["p1,Åsa,,t1", "p2,O'Neil,p1,t2", "p3,Li,p1,", "p4,Ng,p2,t1"],
    ),
    "towns": ("id:town_id name:town_name", "id", ["t1,Oslo", "t2,Cork"]),
    "orders": (
        "id:order_id buyer:person total:order_total day:order_day",
        "id",
        ["o1,p1,10.00,2024-01-31", "o2,p1,20.00,2024-02-01", "o3,p2,5.00,2024-02-01", "o4,p3,7.00,2024-03-01"],
    ),
    "lines": (
        "order:order_id line:line item:item_id amount:amount",
        "order line",
        ["o1,1,i1,4.00", "o1,2,i2,6.00", "o2,1,i1,20.00", "o4,1,i2,7.00"],
    ),
    "prices": (
        "item:item_id day:order_day list_price:list_price",
        "item day",
        ["i1,2024-01-31,1.00", "i1,2024-02-01,2.00", "i2,2024-01-31,4.00", "i2,2024-03-01,8.00"],
    ),
    "trips": ("from:town_id to:town_id km:km", "", ["t1,t2,900", "t2,t2,3", "t1,t2,950"]),
}
TYPES = {
    'mlv:parent type:identifier ; fk:dataType "string"': "person town_id order_id item_id",
    "mlv:parent ex:person": "boss",
    'fk:dataType "string"': "person_name town_name letter",
    'fk:dataType "decimal(6,2)"': "order_total amount list_price",
    'fk:dataType "integer"': "line km trip_count",
    'fk:dataType "date"': "order_day",
}
STEPS = """
ex:spell a mlv:pe ; mlv:nativeCode "steps:spell" ;
    mlv:input [ mlv:parameter [ rdfs:label "name" ; a ex:person_name ] ] ; mlv:output [ mlv:parameter [ rdfs:label "letter" ; a ex:letter ] ] .
ex:count_trips a mlv:pe ; fk:clears true ;
    mlv:input [ mlv:parameter [ rdfs:label "km" ; a ex:km ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "trips" ; a ex:trip_count ; fk:expression "COUNT(*)" ] ] .
"""


def catalogue(keys=True):
    text = "".join(f"ex:{name} a mlv:type ; {facts} .\n" for facts, names in TYPES.items() for name in names.split())
    for name, (columns, key, _) in FILES.items():
        fields = " , ".join('[ rdfs:label "{}" ; a ex:{} ]'.format(*each.split(":")) for each in columns.split())
        declared = f"fk:key ( {' '.join(map(json.dumps, key.split()))} ) ;" * bool(keys and key)
        text += f'ex:{name} a mlv:pe ; fk:file "{name}.csv" ; mlv:output [ {declared} mlv:parameter {fields} ] .\n'
    return text + STEPS


@pytest.fixture(scope="module")
def shop_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "catalogue.ttl").write_text(HEADER + catalogue())
    flowkb.register(flowkb.init_store(folder / ".kb"), folder / "catalogue.ttl")
    return folder


@pytest.fixture(autouse=True)
def shop(write, shop_store, project):
    shutil.copytree(shop_store, project, dirs_exist_ok=True)
    for name, (columns, _, lines) in FILES.items():
        write(f"{name}.csv", "\n".join([",".join(each.partition(":")[0] for each in columns.split()), *lines]))
    write("steps.py", "def spell(name):\n    return [{'letter': each} for each in name]")


def answer(kb, flags, *more):
    header, *lines = kb(f"run --format csv {flags}", *more).ok().splitlines()
    return [header, *sorted(lines)]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--goal order_total --where 'order_total > 7' --where \"order_day < '2024-02-01' OR order_total = 20\"",
            "order_total 10.00 20.00",
        ),
        ("--goal order_total --where \"person_name = 'O''Neil'\"", "order_total 5.00"),
        ("--goal order_total --where 'order_total > :least' --set least=6.995", "order_total 10.00 20.00 7.00"),
        ("--goal order_total --where 'person_name = :name' --set \"name=x' OR 'a'='a\"", "order_total"),
        (
            "--goal 'town_name,sum(order_total),avg(order_total),min(order_day),count(*)'",
            "town_name,sum_order_total,avg_order_total,min_order_day,count ,7.00,7.0,2024-03-01,1 "
            "Cork,5.00,5.0,2024-02-01,1 Oslo,30.00,15.0,2024-01-31,2",
        ),
        ("--goal 'SUM(Order Total),count(distinct order_total)'", "sum_order_total,count_distinct_order_total 42.00,4"),
        ("--goal 'count(*)' --source lines", "count 4"),
        ("--goal 'sum(amount)' --where 'amount > 100'", 'sum_amount ""'),
        (
            "--goal 'max(order_total) as most,month(order_day) as m' --where 'sum(order_total) > 7'",
            "most,m 10.00,1 20.00,2",
        ),
        ("--goal 'order_id,order_total * 2 as twice' --where 'order_total < 6'", "order_id,twice o3,10.00"),
        ("--goal 'line,max(order_total)'", "line,max_order_total ,5.00 1,20.00 2,10.00"),
        # Two grains
        (
            "--goal 'sum(order_total),sum(amount),sum(amount) / sum(order_total) as share'",
            f"sum_order_total,sum_amount,share 42.00,37.00,{37 / 42}",
        ),
        (
            "--goal 'person_name,count(amount),sum(order_total)'",
            "person_name,count_amount,sum_order_total Li,1,7.00 O'Neil,0,5.00 Åsa,3,30.00",
        ),
        # A key of two fields, one of which is no identifier
        ("--goal 'sum(list_price * amount)'", "sum_list_price_amount 124.0000"),
        ("--goal 'sum(order_total)' --where 'line = 1'", "sum_order_total 37.00"),
        ("--goal 'sum(km * :factor)' --set factor=0.5", "sum_km_factor 926.5"),
        (
            "--goal 'sum(order_total),town_name' --set join.kind=inner",
            "sum_order_total,town_name 30.00,Oslo 5.00,Cork",
        ),
        (
            "--goal 'person_name,sum(amount),max(order_total)'",
            "person_name,sum_amount,max_order_total Li,7.00,7.00 O'Neil,,5.00 Åsa,30.00,20.00",
        ),
        # Roles
        ("--goal 'town_name,sum(km@towns.id)' --bind join.right=from", "town_name,sum_km_towns_id Cork,3 Oslo,1850"),
        (
            "--goal town_name@from,town_name@to,km",
            "town_name@from,town_name@to,km Cork,Cork,3 Oslo,Cork,900 Oslo,Cork,950",
        ),
        (
            "--goal 'town_name@trips.from,sum(km)' --where \"town_name@to = 'Cork' AND km > 5\"",
            "town_name@trips.from,sum_km Oslo,1850",
        ),
        (
            "--goal person_name,person_name@boss,town_name@boss",
            "person_name,person_name@boss,town_name@boss Li,Åsa,Oslo Ng,O'Neil,Cork O'Neil,Åsa,Oslo Åsa,,",
        ),
        ("--goal 'person_name@boss@boss,count(person)'", "person_name@boss@boss,count_person ,3 Åsa,1"),
        ("--goal 'town_name@people,sum(amount)'", "town_name@people,sum_amount ,7.00 Oslo,30.00"),
        # A filter comes before a PE that aggregates, and after a left join
        ("--goal trip_count --where 'km > 5'", "trip_count 2"),
        ("--goal trip_count --where 'trip_count > 5'", "trip_count"),
        ("--goal person_name --where 'order_total IS NULL'", "person_name Ng"),
    ],
)
def test_a_question_gives_its_rows(kb, flags, expected):
    assert answer(kb, flags) == expected.split()


@every_engine
def test_grains_roles_and_null_groups_on_every_engine(engine):
    flow = planned("town_id,sum(order_total),sum(amount)", where="order_day >= :first")
    assert flowkb.validate(flowkb.open_store(), flow, strict=True).conforms
    assert rows(flow, engine, options={"first": "2024-02-01"}) == in_order(
        [
            ("t1", Decimal("20.00"), Decimal("20.00")),
            ("t2", Decimal("5.00"), None),
            (None, Decimal("7.00"), Decimal("7.00")),
        ]
    )


@every_engine
def test_a_key_that_a_total_relies_on_must_be_unique(write, engine):
    write("people.csv", Path("people.csv").read_text() + "\np2,Twin,,t1")
    with pytest.raises(flowkb.RunError, match="the key of people, but several of its rows have id='p2'"):
        rows(planned("person_name,sum(order_total)"), engine)
    assert len(rows(planned("person_name,order_total"))) == 5


def test_filters_and_totals_are_the_dictionarys_and_cost_nothing():
    store = flowkb.open_store()
    plain, asked = (
        flowkb.plan(store, "town_name,amount").plans[0],
        flowkb.plan(store, "town_name,sum(amount)", where="amount > 1").plans[0],
    )
    assert (asked.cost, asked.warnings, len(asked.steps)) == (plain.cost, (), len(plain.steps))
    assert set(re.findall("<optype>(.*)</", flowkb.to_xlm(flowkb.assemble(asked)))) == {
        "FileInput",
        "Filter",
        "LeftOuterJoin",
        "Grouper",
    }


@pytest.mark.parametrize("goal", ["line,sum(order_total)", "line,sum(order_total),sum(amount)"])
def test_a_sum_that_would_count_a_row_twice_is_not_offered(kb, goal):
    said = kb("plan --goal", goal).no()
    assert "would count a row of orders more than once" in said
    assert "The join on orders.id = lines.order meets several rows of lines" in said
    assert kb("run --goal", goal).status == 1
    assert kb("run --goal", re.search("--goal '(.*?)' would work", said)[1]).ok()


def test_with_no_keys_a_source_is_taken_to_be_unique_and_the_run_checks_that(kb, registered):
    registered(catalogue(keys=False))
    ran = kb("run --quiet --goal 'order_day@orders,sum(amount)'")
    assert ran.ok() and "orders is assumed to have one row for each id" in ran.err
    failed = kb("run --goal 'line,sum(order_total)'")
    assert (failed.status, failed.out) == (1, "") and "several of its rows have order='o1'" in failed.err
    assert answer(kb, "--goal 'sum(order_total),sum(amount)'")[1] == "42.00,37.00"


def test_a_function_that_multiplies_rows_never_inflates_a_total(kb, registered):
    failed = kb("run --goal 'letter,sum(order_total)'")
    assert (failed.status, failed.out) == (1, "") and "spell gave several rows for" in failed.err
    assert answer(kb, "--goal 'count(letter),count(person_name)'")[1] == "13,4"
    registered(catalogue().replace('"steps:spell" ;', '"steps:spell" ; fk:oneToMany true ;'))
    assert "spell gives several rows for each input row" in kb("plan --goal 'letter,sum(order_total)'").no()


def test_what_could_give_different_answers_is_left_to_the_user(kb):
    asked = kb("run --goal 'town_name,sum(km)'").refused()
    assert "town_name@from" in asked and "town_name@to" in asked
    by_pick = [answer(kb, f"--goal 'town_name,sum(km)' {pick}")[1:] for pick in re.findall(r"--pick p\w{7}", asked)]
    assert sorted(by_pick) == [["Cork,1853"], ["Cork,3", "Oslo,1850"]]
    assert answer(kb, "--goal 'town_name,sum(km)' --bind join.right=to")[1:] == ["Cork,1853"]
    assert "--source lines" in kb("run --goal 'sum(amount),sum(order_total),count(*)'").refused()
    assert answer(kb, "--goal 'sum(amount),sum(order_total),count(*)' --source lines")[1] == "37.00,42.00,4"


def test_the_catalogue_can_say_which_way_is_meant(kb, registered):
    registered(catalogue().replace('"to" ; a ex:town_id', '"to" ; fk:defaultWay true ; a ex:town_id'))
    assert answer(kb, "--goal 'town_name,sum(km)'")[1:] == ["Cork,1853"]
    assert answer(kb, "--goal 'town_name@from,sum(km)'")[1:] == ["Cork,3", "Oslo,1850"]


def test_a_list_of_rows_joins_on_all_of_a_key_and_warns_of_many_with_many(kb):
    assert answer(kb, "--goal order_total,amount,list_price")[1:] == [
        "10.00,4.00,1.00",
        "10.00,6.00,4.00",
        "20.00,20.00,2.00",
        "7.00,7.00,8.00",
    ]
    assert "pair many rows of" in kb("plan --goal amount,list_price").ok()


def test_roles_go_through_pes_and_share_their_options(kb, project):
    import maxminddb

    made_data.traffic(project, 50)
    flags = "--goal ipaddress@destination,country@destination,country@source --set packet_capture.path=captures --set geoip.database=places.mmdb"
    header, *found = answer(kb, flags)
    with maxminddb.open_database("places.mmdb") as reader:
        assert found == [
            f"{address},{reader.get(address)['country']['iso_code']},"
            for address in (each.split(",")[0] for each in found)
        ]
    assert (header, len(found)) == ("ipaddress@destination,country@destination,country@source", 50)


def test_a_sink_gets_the_totals(kb, write):
    write("calls.csv", "tower,seconds\nT1,5\nT1,7\n")
    write("towers.csv", "tower_id,latitude,longitude\nT1,1.5,2.5\n")
    sources = "--set call_records.path=calls.csv --set tower_locations.path=towers.csv --set sink.path=out.geojson"
    kb(f"run --goal 'tower_latitude as north,tower_longitude,sum(duration)' --sink write_geojson {sources}").ok()
    (feature,) = json.loads(Path("out.geojson").read_text())["features"]
    assert (feature["geometry"]["coordinates"], feature["properties"]) == (
        [2.5, 1.5],
        {"north": 1.5, "tower_longitude": 2.5, "sum_duration": 12},
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--goal km --where \"km > 'far'\"", "'far' is not a whole number"),
        ("--goal amount --where \"amount > 'much'\"", "'much' is not a number"),
        ("--goal amount --where \"order_day > '31/01/2024'\"", "is not a date"),
        ("--goal km --where 'km > :least' --set least=far", "'far' is not a whole number"),
        ("--goal km --where 'km > :least'", "--set least="),
        ("--goal km --where 'town_name = Oslo'", "Text goes in single quotes"),
        ("--goal km --where 'km + 1'", "it is not a condition"),
        ("--goal km --where 'km > 1; DROP TABLE x'", "--where"),
        ("--goal 'sum(town_name)'", "SUM takes a number"),
        ("--goal 'summ(km)'", "Did you mean SUM?"),
        ("--goal 'sum(km) + km'", "neither inside a total nor in the goal"),
        ("--goal 'count(*)'", "Give --source"),
        ("--goal town_name@form", "Did you mean from"),
        ("--goal town_name@id", "is ambiguous. Write"),
        ("--goal 'sum(km)' --sink draw_map", "that must be in the goal"),
        ("flow.xlm --goal km", "planned already"),
    ],
)
def test_a_wrong_question_is_refused(kb, flags, cause):
    assert cause in kb(f"run {flags}").refused()


LEAVES = st.sampled_from(
    [
        Name("a"),
        Name("b c"),
        Parameter("p"),
        Constant("it's, $1", "string"),
        Constant("-1", "integer"),
        Constant("2.5", "decimal"),
        Constant(None, "any"),
    ]
)
ARITIES = {
    "NOT": 1,
    "=": 2,
    "LIKE": 2,
    "IS NULL": 1,
    "IN": 3,
    "BETWEEN": 3,
    "-": 2,
    "*": 2,
    "/": 2,
    "||": 2,
    "COALESCE": 2,
}


@given(
    st.recursive(
        LEAVES,
        lambda inner: st.one_of(
            [st.tuples(*[inner] * n).map(lambda given, name=name: Call(name, given)) for name, n in ARITIES.items()]
        ),
        max_leaves=6,
    )
)
def test_an_expression_reads_back_as_it_was_written(term):
    assert parse_expression(to_text(term)) == term


MORE = """
ex:turnover a mlv:type ; fk:dataType "decimal(8,2)" . ex:longest a mlv:type ; mlv:parent ex:km . ex:legs a mlv:type ; fk:dataType "integer" .
ex:copy a mlv:type ; fk:dataType "integer" . ex:place a mlv:type ; fk:dataType "integer" .
ex:add_up a mlv:pe ; fk:clears true ; mlv:input [ mlv:parameter [ rdfs:label "t" ; a ex:order_total ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "turnover" ; a ex:turnover ; fk:expression "SUM(t)" ] ] .
ex:summary a mlv:pe ; fk:clears true ; mlv:input [ mlv:parameter [ rdfs:label "km" ; a ex:km ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "legs" ; a ex:legs ; fk:expression "COUNT(*)" ] , [ rdfs:label "longest" ; a ex:longest ; fk:expression "MAX(km)" ] ] .
ex:twice a mlv:pe ; mlv:nativeCode "steps:twice" ; mlv:input [ mlv:parameter [ rdfs:label "day" ; a ex:order_day ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "copy" ; a ex:copy ] ] .
ex:rank a mlv:pe ; fk:holistic true ; mlv:input [ mlv:parameter [ rdfs:label "t" ; a ex:order_total ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "place" ; a ex:place ] ] .
"""


def test_conditions_and_totals_around_pes_that_aggregate_rank_or_multiply(kb, registered, write):
    registered(catalogue() + MORE)
    write("steps.py", "def twice(day):\n    return [{'copy': 1}] * 2")
    assert answer(kb, "--goal turnover --where 'amount > 0'") == ["turnover", "37.00"]
    assert answer(kb, "--goal legs --where 'km > 5'") == ["legs", "2"]
    assert "rank sees all rows" in kb("plan --goal place --where \"person_name = 'Li'\"").ok()
    assert "twice gave several rows" in kb("run --goal 'sum(order_total * copy)'").err
    assert "neither inside a total" in kb("plan --goal turnover --where 'order_total < turnover'").refused()


@pytest.mark.parametrize("quiet", ["", "--quiet"])
@pytest.mark.parametrize(
    ("goal", "table", "value"),
    [
        ("person_name,count(*) --source orders", "people", "id='p1'"),
        ("sum(list_price*amount)", "prices", "prices_item='i1', prices_day=2024-01-31"),
    ],
)
def test_keys_in_parquet_are_checked_too(kb, goal, table, value, quiet):
    import pyarrow.csv
    import pyarrow.parquet

    whole = pyarrow.csv.read_csv(f"{table}.csv")
    pyarrow.parquet.write_table(pyarrow.concat_tables([whole[:1], whole]), "twice.parquet")
    assert (
        f"several of its rows have {value}"
        in kb(f"run --set {table}.path=twice.parquet {quiet} --goal", *goal.split()).err
    )


def test_any_label_can_be_written_in_double_quotes_and_by_itself_without(tmp_path):
    store = store_with_odd_labels(tmp_path)
    for number, label in enumerate(LABELS):
        name = quoted(label)
        for asked in ({"goal": [label, f"max({label})"]}, {"goal": name}, {"goal": f"{name}@person as x"}):
            (plan, *_) = flowkb.plan(store, **asked, top=1).plans
            assert [each.partition("@")[0] for each in plan.goal] == [f"t{number}"], asked


def test_goals_whose_labels_would_clash_stay_apart(write):
    store = flowkb.open_store()
    names = {"x": "<urn:one#a>", "y": "<urn:two#a>", "z": "ex:a_2"}
    flowkb.register(store, write("c.ttl", "".join(f"{n} a mlv:type ." for n in names.values()) + pe("s", gives=names)))
    assert list(flowkb.plan(store, "urn:one#a,urn:two#a,a_2").plans[0].goal.values()) == ["s.x", "s.y", "s.z"]
