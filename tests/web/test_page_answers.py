"""The page answers what its user meant: the words of a search, a condition, an order, a chart and a link."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

import flowkb
from tests.support.pages import IN_CHROMIUM, enter
from tests.support.servers import kb_server
from tests.support.turtle import HEADER

pytestmark = IN_CHROMIUM

ORDERS = """\
id,buyer,day,amount,weight
1,fig,2023-12-30,9,0
2,Banana,2024-01-05,10,4
3,Élan,2024-01-20,100,3
4,apple,2024-02-01,2,2
5,,,7,1
"""
CATALOGUE = """
ex:order_id a mlv:type ; mlv:parent type:identifier ; fk:dataType "integer" .
ex:buyer a mlv:type ; fk:dataType "string" .
ex:order_date a mlv:type ; fk:dataType "date" .
ex:amount a mlv:type ; fk:dataType "integer" .
ex:weight a mlv:type ; fk:dataType "decimal(18,9)" .
ex:orders a mlv:pe ; fk:file "orders.csv" ; mlv:output [ fk:key ( "id" ) ; mlv:parameter
    [ rdfs:label "id" ; a ex:order_id ] , [ rdfs:label "buyer" ; a ex:buyer ] , [ rdfs:label "day" ; a ex:order_date ] ,
    [ rdfs:label "amount" ; a ex:amount ] , [ rdfs:label "weight" ; a ex:weight ] ] .
ex:sales a fk:Metric , fk:Series ; fk:expression "sum(amount)" ; fk:time ex:order_date .
ex:tick_date a mlv:type ; fk:dataType "date" .
ex:ticks a mlv:pe ; fk:file "ticks.csv" ; mlv:output [ mlv:parameter [ rdfs:label "day" ; a ex:tick_date ] ] .
"""
GOAL = "What do you want to know?"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    (folder / "orders.csv").write_text(ORDERS)
    (folder / "ticks.csv").write_text("day\n" + "".join(f"{year}-01-01\n" for year in range(1900, 4000)))
    (folder / "orders.ttl").write_text(HEADER + CATALOGUE)
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, folder / "orders.ttl")
    with kb_server("--allow-preview", "--timeout", "60", folder=folder) as (url, _):
        yield folder, store, url


def show_result(page):
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Show the result").click()


def in_address(page, name):
    return parse_qs(urlsplit(page.evaluate("location.href")).query).get(name, [])


def test_a_year_is_a_group_and_is_never_drawn_or_ranked(page):
    page.goto("/?goal=sum(amount)&goal=year(order_date)")
    show_result(page)
    expect(page.locator("td")).to_have_text(["9", "2023", "112", "2024", "7", "null"])
    expect(page.locator("figcaption")).to_have_text("sum_amount by year_order_date")
    page.get_by_label("Rows to keep").select_option("5")
    expect(page.locator("td:first-child")).to_have_text(["112", "9", "7"])


def test_text_is_in_alphabetical_order_and_a_decimal_has_no_exponent(call):
    reply = call("POST", "api/result", json={"goal": "buyer,weight"}).json()
    assert [buyer for buyer, _ in reply["rows"]] == ["apple", "Banana", "Élan", "fig", None]
    assert reply["rows"][3][1] == "0.000000000"


def test_a_timestamp_is_shown_as_it_is_downloaded(call):
    question = {"goal": "cast(order_date as timestamp) as at,count(*)", "where": ["amount = 9"]}
    shown = call("POST", "api/result", json=question).json()["rows"]
    saved = call("POST", "api/result", json={**question, "arrangement": {"format": "csv"}}).data.decode()
    assert shown == [["2023-12-30 00:00:00", "1"]]
    assert saved.splitlines()[1:] == ["2023-12-30 00:00:00,1"]


def test_a_line_goes_through_every_date_however_many_pages_there_are(page):
    page.goto("/?goal=tick_date&goal=count(*)")
    show_result(page)
    expect(page.locator(".chart circle")).to_have_count(2100)


def test_phrases_find_a_count_a_period_and_the_time_of_a_metric(page):
    page.goto("/")
    for number, words in enumerate(("order month", "number of orders", "how many different buyers"), 1):
        enter(page, GOAL, words)
        expect(page.locator(".item")).to_have_count(number)
    assert in_address(page, "goal") == ["order_date__month", "count(order_id)", "count(distinct buyer)"]

    page.goto("/?goal=sales")
    page.wait_for_url("**pin=*")
    enter(page, GOAL, "by year")
    expect(page.locator(".plan")).to_contain_text("metric_time__year")
    show_result(page)
    expect(page.locator("td.number")).to_contain_text(["9", "112"])


def test_a_sort_key_follows_its_goal_and_gives_way_to_its_opposite(page):
    page.goto("/?goal=buyer&goal=sum(amount)&order_by=sum(amount)&order_by=buyer")
    page.get_by_label("Column to order by").select_option(label="total amount, highest first")
    assert in_address(page, "order_by") == ["sum(amount) desc", "buyer"]
    page.get_by_label("Total of amount").select_option("avg")
    assert in_address(page, "order_by") == ["avg(amount) desc", "buyer"]
    page.get_by_role("button", name="Remove amount").click()
    assert in_address(page, "order_by") == ["buyer"]


def test_conditions_mean_what_their_words_say(page):
    page.goto("/?goal=buyer&goal=amount&where=amount > '5'")
    show_result(page)
    expect(page.locator("td.number")).to_have_text(["10", "100", "9", "7"])
    page.get_by_label("Test", exact=True).select_option(label="is not")
    enter(page, "Value", "fig")
    expect(page.locator("td.number")).to_have_text(["10", "100", "7"])
    page.get_by_label("Field to test").select_option("amount")
    expect(page.get_by_label("Test", exact=True)).not_to_contain_text("contains")
    page.get_by_label("Test", exact=True).select_option(label="is one of")
    enter(page, "Value", "7; 100")
    expect(page.locator("td.number")).to_have_text(["100", "7"])
    enter(page, "Only where", "buyer = 'élan'")
    expect(page.locator(".outcome")).to_contain_text("No row meets all the conditions")


def test_a_link_asks_once_one_of_its_names_is_taken(page, served):
    folder, store, _ = served
    page.goto("/?goal=duration")
    page.get_by_role("button", name="Choose plan 1").click()
    page.wait_for_url("**pin=*")
    (folder / "later.ttl").write_text(HEADER + 'ex:duration a fk:Metric ; fk:expression "sum(weight)" .')
    flowkb.register(store, folder / "later.ttl")
    page.reload()
    expect(page.locator(".dead-end")).to_contain_text("A name has changed its meaning")
    expect(page.locator(".plan, .chosen")).to_have_count(0)
    page.get_by_role("button", name="Ask it as it now reads").click()
    expect(page.locator(".meaning")).to_contain_text("SUM(weight)")
    page.reload()
    expect(page.locator(".meaning")).to_contain_text("SUM(weight)")
