"""What the text of a question is read as, what is refused, and the rows beside those of DuckDB's own SQL."""

import json
import re
from decimal import Decimal

import duckdb
import pytest

import flowkb
from flowkb.api.goals.requests import read_request
from flowkb.api.store import current_snapshot
from flowkb.kb.xlm.conventions import quoted
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.printer import question_text, sort_key_text
from flowkb.planner.questions.reader import check_metric, read_question
from flowkb.reasoner.subsumption import Subsumption
from tests.support.odd_labels import LABELS, store_with_odd_labels
from tests.support.turtle import EX, HEADER

#: The fields of each source as `label:type`. The first is its key.
SOURCES = {
    "staff": "id:staff_id who:who reportsTo:staff_id office:office_id",
    "offices": "id:office_id city:city",
    "customer": "id:customer_id name:name",
    "orders": "id:order_id buyer:customer_id clerk:staff_id amount:amount kind:kind day:day sent:sent tip:tip",
    "words": "order:order from:from end:end date:date desc:desc year:year show:show interval:interval per:per",
}
TYPES = {
    'mlv:parent type:identifier ; fk:dataType "integer"': "staff_id office_id customer_id order_id",
    "mlv:parent ex:staff_id": "reportsTo",
    'fk:dataType "string"': "who city name kind",
    'fk:dataType "decimal(8,2)"': "amount tip turnover taxed unused",
    'fk:dataType "integer"': "order from end date desc year show interval per sales whole_mean by_kind",
    'fk:dataType "date"': "day",
    'fk:dataType "timestamp"': "sent",
}
METRICS = {
    "revenue": ("sum(amount)",),
    "tea_revenue": ("revenue", "kind = 'tea'"),
    "mean_order": ("revenue / count(*)",),
    "unsent": ("count(*)", "sent is null"),
    "tea_spend": ("avg(revenue per customer_id)", "kind = 'tea'"),
    "jam_orders": ("avg(count(order_id) per customer_id)", "kind = 'jam'"),
    "takings": ("sum(tip) * 2",),
}
PES = """
ex:takings rdfs:label "tip" .
ex:add_up a mlv:pe ; fk:clears true ; fk:option [ rdfs:label "rate" ; fk:dataType "integer" ; fk:default 2 ] ;
    mlv:input [ mlv:parameter [ rdfs:label "a" ; a ex:amount ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "turnover" ; a ex:turnover ; fk:expression "SUM(a)" ] ,
        [ rdfs:label "taxed" ; a ex:taxed ; fk:expression "sum(a * rate)" ] ,
        [ rdfs:label "mean" ; a ex:whole_mean ; fk:expression "AVG(a)" ] ,
        [ rdfs:label "sales" ; a ex:sales ; fk:expression "COUNT(*)" ] ] .
ex:count_kinds a mlv:pe ; fk:clears true ; mlv:input [ mlv:parameter [ rdfs:label "k" ; a ex:kind ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "kind" ; a ex:kind ; fk:expression "k" ] ,
        [ rdfs:label "n" ; a ex:by_kind ; fk:expression "COUNT(*)" ] ] .
"""


ROWS = {
    "staff": ["1,Ann,,1", "2,Bob,1,2", "3,Cy,2,2"],
    "offices": ["1,Oslo", "2,Cork"],
    "customer": ["1,Di", "2,Ed", "3,Flo", "4,Gus"],
    "orders": [
        "1,1,1,10.00,tea,2024-03-24,2024-03-24 23:59:59,1.00",
        "2,1,2,20.00,jam,2024-03-25,2024-03-25 00:00:00,",
        "3,2,2,5.00,tea,2024-03-25,2024-03-31 22:30:00,2.00",
        "4,2,3,40.00,,2024-03-31,2024-03-31 00:00:00,",
        "5,3,3,7.50,tea,2024-04-01,2024-04-01 00:00:00,0.50",
        "6,1,3,20.00,tea,2023-12-30,,",
    ],
}


def catalogue():
    text = HEADER + PES
    for facts, names in TYPES.items():
        text += "".join(f"ex:{name} a mlv:type ; {facts} .\n" for name in names.split())
    for name, columns in SOURCES.items():
        fields = [column.split(":") for column in columns.split()]
        parameters = " , ".join(f'[ rdfs:label "{label}" ; a ex:{kind} ]' for label, kind in fields)
        output = f'[ fk:key ( "{fields[0][0]}" ) ; mlv:parameter {parameters} ]'
        text += f'ex:{name} a mlv:pe ; fk:file "{name}.csv" ; mlv:output {output} .\n'
    for name, (expression, *conditions) in METRICS.items():
        where = "".join(f" ; fk:where {json.dumps(condition)}" for condition in conditions)
        text += f"ex:{name} a fk:Metric ; fk:expression {json.dumps(expression)}{where} .\n"
    return text


def knowledge_of(store):
    snapshot = current_snapshot(store)
    return Knowledge(snapshot.catalogue, snapshot.names, Subsumption(snapshot.catalogue))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    (folder / "catalogue.ttl").write_text(catalogue())
    for name, lines in ROWS.items():
        header = ",".join(column.partition(":")[0] for column in SOURCES[name].split())
        (folder / f"{name}.csv").write_text("\n".join([header, *lines]))
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, folder / "catalogue.ttl")
    return store


@pytest.fixture(scope="module")
def knowledge(store):
    return knowledge_of(store)


def read(knowledge, goal, where=None, order_by=None, options=None, avoid=(), sink=None):
    request = read_request(knowledge.catalogue, knowledge.names, (), None, sink, (), (), avoid)
    return read_question(knowledge, request, [goal], [where] if where else [], [order_by] if order_by else [], options)


def last_term(knowledge, goal, **more):
    return question_text(read(knowledge, goal, **more).columns[-1].term)


@pytest.mark.parametrize(
    ("goal", "term"),
    [
        (f"sum(<{EX}amount>) / max(ex:amount)", "SUM(amount) / MAX(amount)"),
        ("max(who @ orders.clerk) || :end", "MAX(who@orders_clerk) || :end"),
        ("order + from * end - date + desc % year", 'order + "from" * "end" - date + desc % year'),
        ("show + interval - per", "show + interval - per"),
        ("case when end > 1 then end else from end", 'IF("end" > 1, "end", "from")'),
        ("extract(year from day) + year(day) + year", "YEAR(day) + YEAR(day) + year"),
        ("cast(date as decimal(8, 2)) as x", "CAST(date AS DECIMAL(8, 2))"),
        ("day + interval 3 month - interval '1' day", "ADD_DAYS(ADD_MONTHS(day, 3), -1)"),
        ("interval -2 week + day", "ADD_DAYS(day, -14)"),
        ("day < current_date", "day < CURRENT_DATE()"),
        ("sent at time zone 'Europe/Oslo'", "AT_TIME_ZONE(sent, 'Europe/Oslo')"),
        ("count(1)", "COUNT(*)"),
        ("count(*) filter (where kind = 'tea')", "COUNT(IF(kind = 'tea', 1, NULL))"),
        ("count_if(end > 1)", 'COUNT(IF("end" > 1, 1, NULL))'),
        ("count(distinct kind) filter (where amount > 1)", "COUNT(DISTINCT IF(amount > 1, kind, NULL))"),
        ("listagg(kind, ',', 1) filter (where amount > 1)", "LISTAGG(IF(amount > 1, kind, NULL), ',', 1)"),
        ("max_by(kind, day) filter (where true)", "MAX_BY(IF(true, kind, NULL), IF(true, day, NULL))"),
        ("arg_min(kind, day)", "MIN_BY(kind, IF(NOT kind IS NULL, day, NULL))"),
        ("quantile_disc(amount, 0.5) filter (where true)", "QUANTILE_DISC(IF(true, amount, NULL), 0.5)"),
        ("percentile_cont(0.9) within group (order by amount desc)", "QUANTILE_CONT(amount, 0.1)"),
        ("avg(sum(amount) per customer_id)", "AVG(SUM(amount) PER customer_id)"),
        ("max((sum(amount) / count(*)) per (kind, end))", 'MAX((SUM(amount) / COUNT(*)) PER (kind, "end"))'),
        ("amount / sum(amount) per kind", "amount / SUM(amount) PER kind"),
        ("kind, sum(amount) as s, s / sum(s) over ()", "SUM(amount) / SUM(SUM(amount)) OVER ()"),
        (
            "rank() over (partition by order order by desc desc, end nulls first)",
            'RANK() OVER (PARTITION BY order ORDER BY desc DESC, "end" NULLS FIRST)',
        ),
        (
            "sum(amount) filter (where true) over (order by day range between unbounded preceding and current row)",
            "SUM(IF(true, amount, NULL)) OVER (ORDER BY day)",
        ),
        # Metrics
        ("revenue", "SUM(amount)"),
        ("tea_revenue / revenue", "SUM(IF(kind = 'tea', amount, NULL)) / SUM(amount)"),
        ("tea_revenue filter (where amount > 1)", "SUM(IF(kind = 'tea' AND amount > 1, amount, NULL))"),
        ("unsent", "COUNT(*) FILTER (WHERE sent IS NULL)"),
        ("sum(revenue) over ()", "SUM(SUM(amount)) OVER ()"),
        ("tip", "SUM(tip) * 2"),
        ("max(tip)", "MAX(tip)"),
        # Clearing PEs
        ("turnover + taxed", "SUM(amount) + SUM(amount * 2)"),
        ("whole_mean", "CAST(AVG(amount) AS integer)"),
        ("by_kind", "by_kind"),
    ],
)
def test_a_goal_is_written_out(knowledge, goal, term):
    assert last_term(knowledge, goal) == term


@pytest.mark.parametrize(
    ("where", "conditions"),
    [
        ("sent <= '2024-03-31'", ["CAST(sent AS date) <= '2024-03-31'"]),
        ("'2024-03-31' < sent", ["CAST(sent AS date) > '2024-03-31'"]),
        ("sent >= day AND sent <= '2024-03-31 10:00'", ["sent >= day", "sent <= '2024-03-31 10:00'"]),
        ("sent in (day, date '2024-03-31')", ["CAST(sent AS date) IN (day, CAST('2024-03-31' AS DATE))"]),
        ("sent between '2024-03-01 10:00' and day", ["sent >= '2024-03-01 10:00'", "CAST(sent AS date) <= day"]),
        ("max(sent) <> '2024-03-31'", ["CAST(MAX(sent) AS date) <> '2024-03-31'"]),
    ],
)
def test_a_bare_date_is_the_whole_day(knowledge, where, conditions):
    assert list(map(question_text, read(knowledge, "kind", where).conditions)) == conditions


@pytest.mark.parametrize(
    ("goal", "names"),
    [
        ("Who, who@reportsTo, who, city@office@reportsTo", ["Who", "who@reportsTo", "city@office@reportsTo"]),
        (f"ex:who@clerk, <{EX}city>, {EX}kind, Order Id", ["who@clerk", "city", "kind", "Order Id"]),
        ("SUM(Amount), average(amount), count(1), Tea Revenue", ["sum_amount", "avg_amount", "count", "Tea Revenue"]),
        ("count(*) filter (where kind = 'tea'), revenue * 2", ["count_filter_where_kind_tea", "revenue_2"]),
        ('sum(amount) as "a, b", sum(amount) as from, sum(amount) + 1 as 1st', ["a, b", "from", "1st"]),
        ("kind, turnover, turnover, sum(amount) as amount", ["kind", "turnover", "amount"]),
        ("end, from, order, show, desc", ["end", "from", "order", "show", "desc"]),
    ],
)
def test_columns_have_the_names_that_were_asked_for(knowledge, goal, names):
    assert [column.name for column in read(knowledge, goal).columns] == names


def test_long_default_names_are_cut_and_stay_apart(knowledge):
    long = " + ".join(["amount"] * 20)
    first, second = read(knowledge, f"sum({long} + 1), sum({long} + 2)").columns
    assert first.name != second.name and len(second.name) <= 60


@pytest.mark.parametrize(
    ("order_by", "keys"),
    [
        ("amount desc,kind", ["SUM(amount) DESC", "kind"]),
        ("2 desc nulls first, 1 asc nulls last", ["SUM(amount) DESC NULLS FIRST", "kind"]),
        ("max(amount) - amount desc", ["MAX(amount) - SUM(amount) DESC"]),
        (
            "coalesce(kind, 'a,b') nulls first, Tea Revenue",
            ["COALESCE(kind, 'a,b') NULLS FIRST", "SUM(IF(kind = 'tea', amount, NULL))"],
        ),
        ("sum(amount) over ()", ["SUM(SUM(amount)) OVER ()"]),
    ],
)
def test_in_the_order_a_goal_wins_over_a_type(knowledge, order_by, keys):
    question = read(knowledge, "kind, sum(amount) as amount", order_by=order_by)
    assert list(map(sort_key_text, question.order)) == keys


def test_a_type_that_nothing_gives_takes_no_name_from_a_goal(knowledge):
    (condition,) = read(knowledge, "kind, sum(amount) as unused", "unused > 1").conditions
    assert question_text(condition) == "SUM(amount) > 1"


def test_a_role_is_a_given_type_then_a_label_then_a_source(knowledge):
    subjects = read(knowledge, "city@office_id@reportsTo, name@customer, who@unused").subjects
    boss, office = subjects["city@office_id@reportsTo"].roles
    assert (boss.type, [output.label for output in boss.outputs]) == ((f"{EX}staff_id",), ["reportsTo"])
    assert (office.type, office.outputs) == ((f"{EX}office_id",), frozenset())
    assert subjects["name@customer"].roles[0].source == f"{EX}customer"
    assert subjects["who@unused"].roles[0].type == (f"{EX}unused",)


def test_a_definition_says_whose_rows_it_counts(knowledge):
    sales, mean = (column.term for column in read(knowledge, "sales, mean_order").columns)
    assert sales == mean.arguments[1]
    assert [name.name for name in sales.arguments] == ["amount"]


def test_a_clearing_pe_takes_its_options_and_can_be_avoided(knowledge):
    assert last_term(knowledge, "taxed", options={"add_up.rate": "3"}) == "SUM(amount * 3)"
    assert last_term(knowledge, "taxed", avoid="add_up") == "taxed"


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"goal": "amount - (select max(amount) from orders)"}, "a subquery (SELECT) is not supported"),
        ({"goal": "kind", "where": "exists (select * from orders)"}, "a subquery (SELECT) is not supported"),
        ({"goal": "sum(amount) over (order by day rows 2 preceding)"}, "a window frame (ROWS) is not supported"),
        ({"goal": "sum(amount) over (rows between unbounded preceding and current row)"}, "a window frame (ROWS)"),
        ({"goal": "sum(amount) over w"}, "a named window is not supported"),
        ({"goal": "ratio_to_report(amount) over ()"}, "ratio_to_report OVER is not supported"),
        ({"goal": "lag(amount ignore nulls) over (order by day)"}, "IGNORE NULLS is not supported"),
        ({"goal": "sum(distinct amount)"}, "SUM(DISTINCT ...) is not supported"),
        ({"goal": "mode() within group (order by kind)"}, "WITHIN GROUP after MODE is not supported"),
        ({"goal": "listagg(kind order by day)"}, "ORDER BY inside a call is not supported"),
        ({"goal": "grouping sets ((kind), ())"}, "GROUPING SETS is not supported"),
        ({"goal": "rollup(kind)"}, "ROLLUP is not supported"),
        ({"goal": "sum(amount) group by kind"}, "GROUP BY is not supported"),
        ({"goal": "day + interval :n day"}, "INTERVAL"),
        ({"goal": "count(distinct kind) over ()"}, "COUNT(DISTINCT kind) OVER is not supported"),
        ({"goal": "rank()"}, "RANK needs a window"),
        ({"goal": "avg(sum(amount))"}, "AVG(SUM(amount) PER some_type)"),
        ({"goal": "avg(revenue)"}, "AVG(revenue PER some_type)"),
        ({"goal": "sum(rank() over ())"}, "SUM cannot take a window"),
        ({"goal": "amount per kind"}, "PER must follow a total, and amount is not one"),
        ({"goal": "(sum(amount) + amount) per kind"}, "amount is not inside a total"),
        ({"goal": "sum(amount) per year(day)"}, "PER takes a type"),
        ({"goal": "amount filter (where true)"}, "FILTER must follow a total"),
        ({"goal": "sum(amount) filter (where amount)"}, "what follows FILTER is not a condition"),
        ({"goal": "sum(amount) + amount"}, "amount is neither inside a total nor in the goal"),
        ({"goal": "sum(amount), rank() over (order by day)"}, "day is neither inside a total nor in the goal"),
        ({"goal": "sum(amount)", "order_by": "day"}, "In --order-by, day is neither"),
        ({"goal": "sum(amount)", "order_by": "2"}, "from 1 to 1"),
        ({"goal": "sum(amount) as amount", "where": "amount > 1"}, "both a type and the name of a goal"),
        ({"goal": "kind as x, who as X"}, "another goal is called X too"),
        ({"goal": "kind", "where": "kind = tea"}, "Text goes in single quotes"),
        ({"goal": "kind", "where": "kind = 'tea"}, "not closed"),
        ({"goal": "kind", "where": "amount + 1"}, "it is not a condition"),
        ({"goal": "kind", "where": "amount > 1; DROP TABLE x"}, "--where"),
        ({"goal": "1 + 1"}, "it names no type"),
        ({"goal": "order-idd"}, "Did you mean order_id"),
        ({"goal": "revenu * 2"}, "There is a metric revenue"),
        ({"goal": "summ(amount)"}, "Did you mean SUM?"),
        ({"goal": "who@clerck"}, "Did you mean clerk"),
        ({"goal": "who@id"}, "is ambiguous. Write"),
        ({"goal": "who" + "@clerk" * 9}, "roles nest 8 deep at most"),
        ({"goal": "taxed", "options": {"add_up.rate": "x"}}, "'x' is not a whole number"),
        ({"goal": "sum(amount)", "sink": "draw_map"}, "that must be in the goal"),
        ({"goal": "amount+" * 60 + "1 as x", "where": "x" + "+1" * 60 + ">0"}, "nests over 100 operators deep"),
        ({"goal": "amount as x0," + ",".join(f"x{n} + x{n} as x{n + 1}" for n in range(40))}, "over 50,000 terms"),
    ],
)
def test_a_wrong_question_is_refused(knowledge, asked, cause):
    with pytest.raises(flowkb.InputError, match=re.escape(cause)):
        read(knowledge, **asked)


@pytest.mark.parametrize(
    ("expression", "conditions", "cause"),
    [
        ("tea_revenue + 1", (), "revenue uses tea_revenue uses revenue"),
        ("amount", (), "a metric must contain a total, and amount has none"),
        ("sum(amount) + amount", (), "amount is not inside a total"),
        ("sum(amount)", ("sum(amount) > 1",), "is a condition on rows"),
        ("sum(kind)", (), "SUM takes a number"),
    ],
)
def test_a_wrong_metric_is_refused(knowledge, expression, conditions, cause):
    metrics = dict(knowledge.catalogue.metrics)
    iri = f"{EX}revenue"
    metrics[iri] = metrics[iri]._replace(expression=expression, conditions=conditions)
    with pytest.raises(flowkb.InputError, match=cause):
        check_metric(knowledge._replace(catalogue=knowledge.catalogue._replace(metrics=metrics)), iri)


def test_any_label_needs_no_quotes_by_itself_or_in_one_call(tmp_path):
    odd = knowledge_of(store_with_odd_labels(tmp_path))
    for number, label in enumerate(LABELS):
        goal = f"sum(t0 + 1),{label},max({label}) as most,{label}@boss,min({quoted(label)}@boss + 1)"
        question = read(odd, goal, order_by=f"{label} desc,most")
        own = f"t{number}"
        terms = [question_text(column.term) for column in question.columns[1:]]
        assert terms == [own, f"MAX({own})", f"{own}@boss", f"MIN({own}@boss + 1)"]
        assert list(map(sort_key_text, question.order)) == [f"{own} DESC", f"MAX({own})"]
    generic = read(odd, "link<picture>@view@back, count(person&boss)")
    assert list(generic.subjects) == ["link_picture@view_back", "boss_person"]


def comparable(rows):
    def value(cell):
        return round(float(cell), 9) if isinstance(cell, Decimal | float | int) else cell

    return [tuple(map(value, row)) for row in rows]


def answer(store, goal, parameters=None, **asked):
    (plan,) = flowkb.plan(store, goal, top=1, **asked).plans
    flowkb.write_flow(flowkb.assemble(plan), "flow.xlm")
    return comparable(flowkb.run(store, "flow.xlm", options=parameters))


def by_duckdb(store, query):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for name in ROWS:
            connection.read_csv(str(store.path.parent / f"{name}.csv")).create(name)
        return comparable(connection.execute(query).fetchall())


@pytest.mark.parametrize(
    "totals",
    [
        "count(1), count(*) filter (where amount > 9), sum(amount) filter (where day > '2024-03-24')",
        "count_if(amount > 9), count(distinct amount) filter (where tip is null)",
        "quantile_cont(amount, 0.9), quantile_disc(amount, 0.5) filter (where amount > 5)",
        "percentile_cont(0.25) within group (order by amount desc), percentile_disc(0.25) within group (order by day)",
        "arg_max(tip, amount), arg_min(tip, day), max(day + interval 3 month) > '2024-06-28'",
        "sum(amount) / sum(sum(amount)) over (), rank() over (order by count(*) desc)",
        "sum(sum(amount)) over (order by kind), lag(sum(amount)) over (order by kind desc nulls first)",
        "count(*) over (), sum(count(*)) filter (where max(amount) < 30) over ()",
    ],
)
def test_totals_are_duckdbs(store, totals):
    expected = by_duckdb(store, f"select kind, {totals} from orders group by kind order by kind")
    assert answer(store, f"kind, {totals}", order_by="kind") == expected


@pytest.mark.parametrize(
    ("asked", "query"),
    [
        (
            {
                "goal": "order_id, sum(amount) over (partition by kind order by day), lead(amount) over (order by order_id)"
            },
            "select id, sum(amount) over (partition by kind order by day), lead(amount) over (order by id) from orders",
        ),
        (
            {"goal": "order_id, amount", "where": "dense_rank() over (partition by kind order by amount desc) = 1"},
            "select id, amount from orders qualify dense_rank() over (partition by kind order by amount desc) = 1",
        ),
        (
            {"goal": "name, sum(amount) as spend", "where": "spend > avg(spend) over ()"},
            "select name, sum(amount) s from orders join customer c on c.id = buyer group by 1 qualify s > avg(s) over ()",
        ),
        (
            {"goal": "day, revenue - lag(revenue) over (order by day) as rise, rank() over (order by rise desc)"},
            "select *, rank() over (order by r desc) from "
            "(select day, sum(amount) - lag(sum(amount)) over (order by day) r from orders group by 1)",
        ),
        (
            {"goal": "name, tea_revenue / revenue, mean_order, unsent, sales, taxed"},
            "select name, sum(amount) filter (kind = 'tea') / sum(amount), avg(amount), count_if(sent is null), "
            "count(*), sum(amount * 2) from orders join customer c on c.id = buyer group by 1",
        ),
        (
            {"goal": "avg(revenue per customer_id)"},
            "select avg(s) from (select sum(amount) s from orders group by buyer)",
        ),
        (
            {"goal": "tea_spend"},
            "select avg(s) from (select sum(amount) s from orders where kind = 'tea' group by buyer)",
        ),
        (
            {"goal": "kind, taxed", "options": {"add_up.rate": 3}},
            "select kind, sum(amount * 3) from orders group by 1",
        ),
        (
            {"goal": "jam_orders"},
            "select avg(n) from (select count(*) n from orders where kind = 'jam' group by buyer)",
        ),
        (
            {"goal": "count(sum(amount) per customer_id) filter (where sum(amount) per customer_id > 10)"},
            "select count(*) from (select 1 from orders group by buyer having sum(amount) > 10)",
        ),
        (
            {"goal": "year(min(day) per customer_id) as cohort, revenue"},
            "select year(d), sum(s) from (select min(day) d, sum(amount) s from orders group by buyer) group by 1",
        ),
        (
            {"goal": "who, who@reportsTo, city@office@reportsTo"},
            "select s.who, b.who, city from staff s left join staff b on b.id = s.reportsTo "
            "left join offices o on o.id = b.office",
        ),
        (
            {"goal": "order_id, hour(sent at time zone 'Europe/Oslo')"},
            "select id, hour(sent::timestamptz at time zone 'Europe/Oslo') from orders",
        ),
    ],
)
def test_a_question_gives_the_rows_of_its_sql(store, asked, query):
    assert sorted(answer(store, **asked), key=repr) == sorted(by_duckdb(store, query), key=repr)


@pytest.mark.parametrize("order", ["amount desc", "kind desc", "kind nulls first", "2, 1", "count(*) desc, kind"])
def test_the_first_rows_are_those_of_the_sql(store, order):
    expected = by_duckdb(store, f"select kind, sum(amount) as amount from orders group by 1 order by {order} limit 2")
    assert answer(store, "kind, sum(amount) as amount", order_by=order, limit=2) == expected


@pytest.mark.parametrize("value", ["2024-03-31", "2024-03-31 00:00:00"])
@pytest.mark.parametrize(
    "condition",
    ["{0} = {1}", "{1} <> {0}", "{0} <= {1}", "{1} < {0}", "{0} between '2024-03-25' and {1}", "{0} in ({1})"],
)
def test_a_date_is_a_whole_day_in_a_constant_and_in_a_parameter(store, condition, value):
    column = "sent" if " " in value else "sent::date"
    constant = f"'{value}'"
    expected = by_duckdb(store, f"select id from orders where {condition.format(column, constant)} order by 1")
    for written, parameters in ((constant, {}), (":moment", {"moment": value})):
        where = condition.format("sent", written)
        assert answer(store, "order_id", parameters, where=where, order_by="1") == expected
