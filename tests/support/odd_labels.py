"""A catalogue whose labels hold all that a goal, a condition, --bind or --set gives a meaning to."""

import json

import flowkb
from tests.support.turtle import HEADER, applied, pe, types

LABELS = [
    *("Price (net)", "width, height", "R&D", "e@mail", 'the "best"', "driver's age", "known as alias", "a<b>"),
    *("in/out", "size [cm]", "C++", "rate - fixed", "No. 1", "x=y", "1) first", "sum(parts)", "50%", "größe", "end"),
]


def store_with_odd_labels(folder):
    text = types("person<type:identifier", "boss<person", "town<type:identifier", "picture", "operation")
    text += 'ex:link a mlv:genericType . _:any a ex:picture . ex:person fk:dataType "string" . ex:town fk:dataType "string" .'
    columns = {}
    for number, label in enumerate(LABELS):
        text += f'ex:t{number} a mlv:type ; rdfs:label {json.dumps(label)} ; fk:dataType "integer" .\n'
        columns[label.replace('"', '\\"')] = f"t{number}"
    people = pe("people", gives={"id": "person", "the boss": "boss", "home.town": "town", **columns})
    text += people.replace("[ mlv:parameter", '[ fk:key ( "id" ) ; mlv:parameter')
    text += pe(
        "towns",
        gives={"id": "town", "view, front": applied("link", "picture"), "view@back": applied("link", "picture")},
        more='fk:file "towns.csv" ; rdfs:label "Towns, etc."',
    )
    text += pe(
        "fetch",
        {"the.link": applied("link", "_:any")},
        {"got": "_:any"},
        'fk:operation ex:operation ; fk:option [ rdfs:label "max. tries" ; fk:dataType "integer" ; fk:default 1 ]',
    )
    (folder / "odd.ttl").write_text(HEADER + text, encoding="utf-8")
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, folder / "odd.ttl")
    return store
