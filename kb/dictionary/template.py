"""A dictionary file for a new engine, with a blank for each name."""

import re
from itertools import groupby
from urllib.parse import quote

from pyoxigraph import Literal

from flowkb.kb.dictionary.json_form import LANGUAGE_SPECIFIC, as_json
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import OPTYPE, PHYSICAL, PTYPE, Entry
from flowkb.kb.vocabulary import DICTIONARY, PREFIXES

_GUIDE = """\
# Fill in each name that the engine has, and register this file. A mapping that is left empty is ignored.
#
# Repeat the mapping of an operation for each implementation. Any mapping may also have:
#   xlm:alsoCalled "name"                 another name to read
#   xlm:implementation "Hash"             which implementation of the operation it is
#   xlm:costModel dict:SORTCOST           if it does not cost what the operation does in general
#   xlm:physical dict:streaming           or dict:parallelizable, dict:orderPreserving
#   xlm:template "f($2, $1)"              the code for a function, if the name alone will not do
#   xlm:means "STRPOS($2, $1) - 1"        what a call of it is read as, if that is not the entry itself
#
# An engine that is much like another can say `xlm:basedOn dict:sql`, and map only what differs.
"""


def turtle_template(dictionary: Dictionary, name: str) -> str:
    """A Turtle file with a blank mapping of each entry, for the engine of this name."""
    known = dictionary.engine(name)
    if known:
        engine = _turtle_name(known.iri)
        name = known.name
    else:
        engine = _turtle_name(f"{DICTIONARY}engine.{quote(name, safe='')}")

    lines = [_GUIDE]
    for prefix in ("rdfs", "xlm", "dict"):
        lines.append(f"@prefix {prefix}: <{PREFIXES[prefix]}> .")
    lines.append(f"\n{engine} a xlm:Engine ; rdfs:label {Literal(name)} .")
    for category, entries in groupby(_entries_to_map(dictionary), key=lambda entry: entry.category):
        lines.append(f"\n# ---- {_one_line(category)}")
        for entry in entries:
            lines.append("\n# " + _one_line(f"{entry.name} {entry.description}"))
            lines.append(f"{engine} xlm:mapping {_blank_turtle_mapping(dictionary, entry)} .")
    return "\n".join(lines) + "\n"


def json_template(dictionary: Dictionary, name: str) -> str:
    """A JSON file with a blank mapping of each entry, for the engine of this name."""
    operations = []
    for entry in _entries_to_map(dictionary):
        operations.append({"category": entry.category, "xlm.name": entry.name, name: [_blank_json_mapping(entry)]})
    return as_json({"engines": [{"name": name}], "operations": operations, name + LANGUAGE_SPECIFIC: {}})


def _entries_to_map(dictionary: Dictionary) -> list[Entry]:
    """The entries that need a mapping of their own, with the operations first."""
    entries = [entry for entry in dictionary.contents.entries if entry.category not in (PTYPE, PHYSICAL)]
    return sorted(entries, key=lambda entry: entry.category != OPTYPE)


def _blank_turtle_mapping(dictionary: Dictionary, entry: Entry) -> str:
    statements = [f'xlm:maps {_turtle_name(entry.iri)} ; xlm:nativeName ""']
    for name in (*entry.requires, *entry.takes):
        ptype = dictionary.entry(name, PTYPE)
        if ptype:
            statements.append(f'xlm:part [ xlm:maps {_turtle_name(ptype.iri)} ; xlm:nativeName "" ]')
    return "[ " + " ;\n    ".join(statements) + " ]"


def _blank_json_mapping(entry: Entry) -> dict[str, object]:
    if entry.category != OPTYPE:
        return {"name": ""}
    ptypes = dict.fromkeys((*entry.requires, *entry.takes), "")
    return {"name": "", "ptype": ptypes, "impl": "", "cost": ""}


def _turtle_name(iri: str) -> str:
    """The IRI with the prefix `dict:` where Turtle allows that, and else in angle brackets."""
    local = iri.removeprefix(DICTIONARY)
    if re.fullmatch(r"[A-Za-z][\w.-]*\w", local, re.ASCII):
        return f"dict:{local}"
    return f"<{iri}>"


def _one_line(text: str) -> str:
    return " ".join(text.split())
