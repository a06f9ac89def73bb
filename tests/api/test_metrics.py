"""Metrics and default ways in a catalogue: registering, listing, showing and searching."""

import json

import pytest

import flowkb
from flowkb.api.store import current_snapshot
from flowkb.kb.catalogue.signature import signature
from tests.support.turtle import EX

SHOP = """\
ex:price a mlv:type ; fk:dataType "integer" . ex:status a mlv:type ; fk:dataType "string" .
ex:orders a mlv:pe ; fk:file "orders.csv" ;
    mlv:output [ mlv:parameter [ rdfs:label "price" ; a ex:price ] , [ rdfs:label "status" ; a ex:status ] ] .
"""
REVENUE = """\
ex:revenue a fk:Metric ; rdfs:label "Net sales" ; skos:altLabel "turnover" ; rdfs:comment "What was billed." ;
    fk:expression "sum(price)" ; fk:where "status <> 'void'" , "price > 0 or price is null" .
"""
MARKED = SHOP.replace("a ex:status ]", "a ex:status ; fk:defaultWay true ]")


def test_a_file_of_metrics_is_registered_with_no_warning(kb, write):
    ran = kb("register", write("shop.ttl", SHOP), write("metrics.ttl", REVENUE))
    ran.ok()
    assert ran.err.endswith("Your files now describe 1 PE, 1 metric and 2 types.\n")
    assert "warning" not in ran.err


def test_a_metric_is_listed_shown_and_found(kb, registered):
    registered(SHOP + REVENUE)
    (entry,) = json.loads(kb("list metrics --format json").ok())
    assert (entry["kind"], entry["name"], entry["label"]) == ("metric", "revenue", "Net sales")
    assert entry["summary"] == "sum(price) where (price > 0 or price is null) and (status <> 'void')"
    assert kb("show turnover").ok().splitlines()[1:] == [
        "What was billed.",
        f"  IRI          {EX}revenue",
        "  also called  turnover",
        "  definition   sum(price)",
        "  conditions   price > 0 or price is null",
        "               status <> 'void'",
    ]
    assert kb("search billed").ok().split()[:2] == ["metric", "revenue"]


def test_a_changed_metric_replaces_the_old_one(registered):
    registered(SHOP + REVENUE)
    store = registered(SHOP + 'ex:revenue a fk:Metric ; fk:expression "max(price)" .')
    assert [entry.summary for entry in flowkb.list_entries(store, "metrics")] == ["max(price)"]


@pytest.mark.parametrize("command", ["register", "validate"])
@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ('fk:expression "sum(prize)"', "Did you mean price?"),
        ('fk:expression "sum(price"', "not well formed"),
        ('fk:expression "price * 2"', "total"),
        ('fk:expression "bad + sum(price)"', "in a cycle: bad uses bad"),
        ('fk:expression "sum(price)" ; fk:where "statue = 1"', "Did you mean status?"),
    ],
)
def test_a_metric_that_cannot_be_read_is_an_error_at_its_line(kb, write, command, definition, cause):
    ran = kb(command, write("shop.ttl", f"{SHOP}ex:bad a fk:Metric ; {definition} ."))
    report = ran.refused() if command == "register" else ran.no()
    assert "shop.ttl:4: error: ex:bad cannot be read: " in report
    assert cause in report


def test_the_types_of_a_metric_cannot_be_unregistered_alone(kb, write):
    kb("register", write("shop.ttl", SHOP), write("metrics.ttl", REVENUE)).ok()
    assert "metrics.ttl:1: error: ex:revenue cannot be read: " in kb("unregister shop.ttl").refused()


def test_a_default_way_is_shown_and_leaves_the_signature_as_it_is(kb, registered):
    plain = current_snapshot(registered(SHOP)).catalogue.pes[EX + "orders"]
    marked = current_snapshot(registered(MARKED)).catalogue.pes[EX + "orders"]
    assert signature(marked) == signature(plain)
    (port,) = marked.ports
    assert [parameter.is_default_way for parameter in port.parameters] == [False, True]
    assert "status: status, the default way" in kb("show orders").ok()
