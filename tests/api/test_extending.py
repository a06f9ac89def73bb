"""Adding a file to a large store gives just what the full build gives."""

import pytest

import flowkb
from flowkb.api.builds import incremental_build
from flowkb.api.store import current_snapshot
from tests.support.turtle import applied, pe, types

pytestmark = pytest.mark.slow

BASE = (
    types("a", "b<a", "c", "key<type:identifier")
    + "ex:box a mlv:genericType . ex:a owl:disjointWith ex:c . ex:near a owl:SymmetricProperty ."
    + "".join(pe(f"f{n}", "a", {"x": "b", "y": applied("box", "b")}) for n in range(30))
    + pe("s", gives="b key")
    + 'ex:bs a fk:Metric ; fk:expression "count(b)" .'
)
EVERYTHING = "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"


def contents(store):
    return current_snapshot(store).catalogue, sorted(flowkb.query(store, EVERYTHING), key=str)


@pytest.mark.parametrize(
    ("added", "is_quick"),
    [
        (pe("new", "b", "c", 'rdfs:label "The new one" ; fk:cost 2'), True),
        ("@prefix ex: <urn:other:> ." + types("a<type:image") + pe("f0", {"x": "type:URL"}, "a"), False),
        (types("d<c") + pe("new", "key", "d"), True),
        (pe("new", {"x": applied("box", "b")}, "c"), True),
        (pe("new", {"x": applied("box", "a")}, "c"), False),
        (pe("new", "b", "c") + "ex:c mlv:parent ex:key .", False),
        (pe("new", "b", "c", "ex:near ex:s"), False),
        (pe("new", gives="c") + 'ex:cs a fk:Metric ; fk:expression "count(c) + bs" ; fk:where "b IS NULL" .', True),
        (pe("new", gives="c") + 'ex:bs fk:where "b IS NULL" .', False),
        ('ex:new a mlv:pe ; mlv:output [ mlv:parameter [ rdfs:label "k" ; a ex:key ; fk:defaultWay true ] ] .', True),
    ],
)
def test_the_result_is_that_of_the_full_build(write, monkeypatch, added, is_quick):
    monkeypatch.setattr(incremental_build, "FEWEST_TRIPLES", 0)
    files, stages = [write("base.ttl", BASE), write("added.ttl", added)], []
    whole, stepwise = flowkb.open_store("whole"), flowkb.open_store("stepwise", progress=stages.append)
    flowkb.register(whole, files)
    for file in files:
        flowkb.register(stepwise, file)
    assert contents(stepwise) == contents(whole)
    assert stages.count("Validating") == (1 if is_quick else 2)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        (pe("new", "b", "nowhere"), "declared nowhere"),
        (pe("s", "b", "c"), "also defined in"),
        (pe("new", "b", "c") + "ex:thing a ex:b , ex:c .", "inconsistent"),
        (pe("new", "b", "c", "fk:kost 2"), "Did you mean fk:cost"),
        (pe("new", "b", "c") + "ex:cs a fk:Metric .", "no fk:expression"),
        (pe("new", "b", "c") + 'ex:cs a fk:Metric ; fk:expression "count(nothing)" .', "ex:cs cannot be read"),
        (pe("new", "b", "c") + "<https://example.org/y#b> a mlv:type .", "ex:bs cannot be read"),
    ],
)
def test_a_fault_is_refused_just_the_same(write, monkeypatch, added, message):
    monkeypatch.setattr(incremental_build, "FEWEST_TRIPLES", 0)
    store = flowkb.open_store()
    flowkb.register(store, write("base.ttl", BASE))
    before = contents(store)
    with pytest.raises(flowkb.ValidationError, match=message):
        flowkb.register(store, write("added.ttl", added))
    assert contents(flowkb.open_store()) == before
