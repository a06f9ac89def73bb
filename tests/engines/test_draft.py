"""From a newcomer's own file and function to rows."""

import pytest

import flowkb

FUNCTIONS = '''
from collections.abc import Iterator
from typing import Annotated, TypedDict

class Tag(TypedDict):
    tag: str
    weight: float | None

def hemisphere(north: Annotated[float, "latitude"], equator: float = 0) -> dict[str, str]:
    """Which "half" it is in."""
    return {"half": "north" if north >= equator else "south"}

def tags(site_name: str) -> Iterator[Tag]:
    yield {"tag": site_name[0], "weight": None}

def vague(x):
    return x
'''


def test_drafts_register_and_run_as_they_are(kb, write):
    write(
        "my data/Sites 2024.csv",
        'Survey\nid;Site Name;Latitude;zip;opened;"a""b"\n1;Oslo;59,9;0150;31.01.2024;yes\n2;Lima;-12,0;15001;01.02.2024;no\n',
    )
    write("steps.py", FUNCTIONS)
    for number, subject in enumerate(["my data/Sites 2024.csv", "steps:hemisphere", "steps.py:tags"]):
        kb("draft", subject, "-o", f"{number}.ttl").ok()
    assert kb("validate --strict 0.ttl 1.ttl 2.ttl").ok() == "Valid.\n"
    kb("register 0.ttl 1.ttl 2.ttl").ok()
    kb("plan --goal zip,half,tag,opened,a_b --engine duckdb -o flow.xlm").ok()
    assert (
        kb("run flow.xlm --format csv").ok()
        == 'zip,half,tag,opened,"a""b"\n0150,north,O,2024-01-31,true\n15001,south,L,2024-02-01,false\n'
    )


def test_a_column_takes_a_known_type_of_its_name_if_its_values_fit(write):
    drafted = flowkb.draft(
        flowkb.open_store(), write("a.jsonl", '{"latitude": 1.5, "longitude": "east", "order_id": 4}')
    )
    assert '"latitude" ; a type:latitude' in drafted and '"longitude" ; a my:longitude' in drafted
    assert "my:order_id a mlv:type ; mlv:parent type:identifier" in drafted


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        ("steps:vague", "must return a dict"),
        ("steps:tag", "Did you mean Tag or tags?"),
        ("steps.py", "steps.py:FUNCTION"),
        ("nothing.csv", "there is no file"),
        ("steps:tags -o steps.py", "may have your edits"),
    ],
)
def test_what_cannot_be_drafted_is_refused(kb, write, subject, cause):
    write("steps.py", FUNCTIONS)
    assert cause in kb(f"draft {subject}").refused()
