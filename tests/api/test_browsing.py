import json

import pytest

import flowkb
from tests.support.turtle import EX, pe, types

LABELLED = types("t1", "image") + 'ex:t1 rdfs:label "Spectra, raw & cooked" , "Spectres"@fr ; skos:altLabel "peaks" .'


@pytest.mark.parametrize(
    "name", [EX + "t1", f"<{EX}t1>", "ex:t1", "EX:T1", "t1", "T1", "spectra, RAW & cooked", "Spectres", "Peaks"]
)
def test_a_name_is_an_iri_a_curie_a_local_name_or_a_label_in_any_case(registered, name):
    store = registered(LABELLED + pe("s", gives="t1"))
    assert [each.entry.iri for each in flowkb.show(store, name)] == [EX + "t1"]
    assert flowkb.plan(store, f"{name},t1").plans[0].cost == 1


def test_the_users_name_wins_over_the_standard_one(registered):
    store = registered(LABELLED)
    assert flowkb.show(store, "Image")[0].entry.iri == EX + "image"
    assert flowkb.show(store, "type:image")[0].entry.name == "type:image"


def test_an_ambiguous_name_lists_its_candidates_and_an_unknown_one_its_near_spellings(kb, registered):
    registered(types("speed") + "@prefix other: <urn:other:> . other:speed a mlv:type .")
    assert kb("plan --goal speed").refused() == "'speed' is ambiguous. Write ex:speed or other:speed.\n"
    assert "Did you mean emailaddress" in kb("show emailadress").refused()
    assert kb("plan --goal geoip").refused() == "'geoip' is a PE, not a type.\n"


def test_search_needs_every_word_and_puts_names_first(kb):
    assert kb("search face").ok().split()[:2] == ["type", "face"]
    assert [each["name"] for each in json.loads(kb("search fourier computes --format json").ok())] == ["fft"]
    kb("search zebra").no()


def test_show_describes_a_pe_and_a_type(kb, bikes):
    assert kb("show price").ok().splitlines()[2:5] == [
        "  takes    seconds: duration",
        "  gives    fare: fare",
        "  options  per_minute: decimal(4,2), required.",
    ]
    (ride_time,) = flowkb.show(bikes, "ride_time")
    assert ride_time.details == {
        "is a": ("duration",),
        "stored as": ("integer",),
        "given by": ("trips",),
        "taken by": ("price",),
    }


def test_a_label_cannot_send_control_codes_to_the_terminal(kb, registered):
    registered(types("a") + r'ex:a rdfs:label "red\u001B[31m\nline" .' + pe("s", gives="a"))
    for command in ("list types", "show a", "search red", "plan --goal a"):
        assert "\x1b" not in kb(command).ok()


def test_a_label_that_an_operation_shares_with_its_result_goes_by_the_flag(registered):
    text = types("data_1", "op_1") + 'ex:data_1 rdfs:label "Alignment" . ex:op_1 rdfs:label "Alignment" .'
    store = registered(text + pe("s", gives="data_1", more="fk:operation ex:op_1"))
    assert flowkb.plan(store, "Alignment", via="Alignment").plans[0].steps[0].adds[0].title == "Alignment"


def test_each_name_in_a_description_has_its_iri(registered):
    text = types("data_1", "op_1", "b") + 'ex:data_1 rdfs:label "Alignment" . ex:op_1 rdfs:label "Alignment" .'
    store = registered(text + pe("s", takes={"both": "ex:data_1 , ex:b"}, gives="b", more="fk:operation ex:op_1"))
    (described,) = flowkb.show(store, "s")
    assert {(span.text, span.iri) for span in described.spans["takes"][0]} == {
        ("both: ", None),
        ("b", EX + "b"),
        ("&", None),
        ("Alignment", EX + "data_1"),
    }
    assert described.spans["does"] == ((flowkb.Span("op_1", EX + "op_1", "Alignment"),),)
    assert list(flowkb.find_entries(store, [EX + "s", EX + "nothing", "s"])) == [EX + "s"]


def test_an_obsolete_term_names_the_live_ones_that_replace_it(registered):
    text = (
        types("old", "older", "new", "maybe", "newer", "loop")
        + """
        @prefix obo: <http://purl.obolibrary.org/obo/> . @prefix in: <http://www.geneontology.org/formats/oboInOwl#> .
        obo:GO_1 a mlv:type .
        ex:old owl:deprecated true ; in:replacedBy ex:new , owl:Thing ; in:consider ex:maybe , "GO:1" , "GO:2" .
        ex:older owl:deprecated true ; obo:IAO_0100001 ex:old ; dcterms:isReplacedBy ex:loop .
        ex:loop owl:deprecated true ; in:replacedBy ex:older .
        ex:newer dcterms:replaces ex:older ."""
    )
    (older,) = flowkb.show(registered(text), "older")
    assert older.details == {
        "replaced by": ("new", "newer"),
        "consider": ("GO:2", "GO_1", "maybe"),
        "notes": ("is obsolete",),
    }


def test_a_query_result_as_csv_keeps_text_as_text_and_numbers_as_numbers():
    rows = '("=1+1" -1 1.5 1 <urn:a:b>) ("a,b" UNDEF -2 "-x" UNDEF)'
    result = flowkb.query(
        flowkb.open_store(), f"SELECT ?t ?n ?d ?mixed ?iri {{ VALUES (?t ?n ?d ?mixed ?iri) {{ {rows} }} }}"
    )
    assert flowkb.to_csv(result).decode().splitlines() == [
        "t,n,d,mixed,iri",
        "'=1+1,-1,1.5,1,urn:a:b",
        '"a,b",,-2.0,\'-x,',
    ]
    nothing = flowkb.query(flowkb.open_store(), "SELECT ?x { FILTER (false) }")
    assert flowkb.to_csv(nothing).split() == [b"x"]
