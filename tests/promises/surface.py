"""The public surface as it is now: each thing, with the words that say what it offers."""

import inspect
import json
import re
from enum import Enum
from itertools import groupby
from typing import Literal, get_args, get_origin

import typer.main

import flowkb
from flowkb.cli.app import build_app
from flowkb.engines.registry import GROUP
from flowkb.kb.store.location import find_store
from flowkb.kb.vocabulary import PACKAGE, PREFIXES
from flowkb.web.limits import Limits
from flowkb.web.server import application

# Its other fields are the private model of xLM.
ONLY = {"Flow": ["notes"]}
# Users make these. All other classes are results.
MADE = ("Program",)
DOCUMENTS = {
    "kb plan": "plan --goal rider,terrain",
    "kb plan with no plan": "plan --goal rider,emailaddress",
    "kb plan --explore": "plan --goal rider --explore",
    "kb validate": "validate --shapes bikes.ttl flow.xlm",
    "kb list": "list pes",
    "kb search": "search trips",
    "kb show": "show trips",
    "kb why": "why ride_time duration",
    "kb dictionary": "dictionary Join --engine spark",
    "kb flow place": "flow place flow.xlm",
}
# Their keys are names from the user's catalogue, or words for people.
FREE = {"goal", "inputs", "options", "option_types", "details", "spans", "ptype", "spark_ls_mappings"}


def arguments(function):
    """`2:name` may be given second, and `name=1` has that default."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        assert each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL), f"{function} would promise anything"
        default = "" if each.default is each.empty else f"={each.default!r}".replace(" ", "")
        yield f"{'' if each.kind is each.KEYWORD_ONLY else f'{place}:'}{each.name}{default}"


def python():
    for name in flowkb.__all__:
        thing = getattr(flowkb, name)
        if not inspect.isclass(thing):
            yield f"flowkb.{name}()", arguments(thing)
            continue
        own = inspect.getsource(thing)
        members = [*vars(thing).get("__annotations__", ()), *vars(thing), *re.findall(r"self\.(\w+)(?::.*)? = ", own)]
        public = [each for each in ONLY.get(name, members) if not each.startswith("_")]
        protocols = [each for each in ("__bool__", "__iter__", "__len__") if each in vars(thing)]
        bases = [f"<{base.__name__}" for base in thing.__mro__[1:] if base.__name__ in (*flowkb.__all__, "Exception")]
        yield f"flowkb.{name}", [*bases, *public, *protocols]
        if name in MADE:
            yield f"flowkb.{name}()", arguments(thing.__init__)
        for method in (each for each in public if inspect.isfunction(vars(thing).get(each))):
            yield f"flowkb.{name}.{method}()", arguments(vars(thing)[method])


def constants():
    yield "environment", re.findall(r'environ.get\("(\w+)', inspect.getsource(find_store))
    yield "entry points", [GROUP]
    for record in (flowkb.Entry, flowkb.Reason, flowkb.Finding, flowkb.NodeCount):
        for name, kind in vars(record)["__annotations__"].items():
            if get_origin(kind) is Literal:
                yield f"values of flowkb.{record.__name__}.{name}", get_args(kind)


def commands(command=None, name="kb"):
    command = command or typer.main.get_command(build_app())
    words = []
    for each in command.params:
        flags = each.opts if each.param_type_name == "option" else [each.metavar]
        choices = [each.value if isinstance(each, Enum) else each for each in getattr(each.type, "choices", ())]
        words += [
            *flags,
            *(f"{flags[0]}={choice}" for choice in choices),
            *([f"${each.envvar}"] if each.envvar else []),
        ]
    yield name, words
    for word, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{name} {word}")


def documents(kb):
    def keys(value, above=""):
        if isinstance(value, list):
            return [key for each in value for key in keys(each, above)]
        if not isinstance(value, dict):
            return []
        below = (keys(each, f"{above}{key}.") for key, each in value.items() if key not in FREE)
        return [*(above + key for key in value), *(key for each in below for key in each)]

    kb("plan --goal rider,terrain --bind join.left=finish -o flow.xlm").ok()
    for name, line in DOCUMENTS.items():
        yield f"JSON of {name}", keys(json.loads(kb(f"{line} --format json").out))


def routes():
    described = application(None, Limits(), previews=True).openapi()
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", [each["name"] for each in operation.get("parameters", ())]
    for name, schema in described["components"]["schemas"].items():
        yield f"JSON of the server's {name}", schema.get("properties", ())


def vocabulary():
    """The terms that the vocabularies and the standard catalogue declare, and each standard PE's labels."""
    store = flowkb.open_store()
    stated = "GRAPH ?g { ?term a [] } FILTER (isIRI(?term) && ?g != <urn:flowkb:inferred>)"
    terms = sorted(term for (term,) in flowkb.query(store, f"SELECT DISTINCT ?term {{ {stated} }}"))
    last_parts = (file.read_text("utf-8").partition("\n# Internal")[2] for file in PACKAGE.glob("ontology/*.ttl"))
    internal = set(re.findall(r"(?m)^\w+:\w+", "".join(last_parts)))
    for prefix in ("mlv", "fk", "xlm", "type"):
        names = [each.removeprefix(PREFIXES[prefix]) for each in terms if each.startswith(PREFIXES[prefix])]
        yield f"{prefix}:", [name for name in names if f"{prefix}:{name}" not in internal]
    labels = "((mlv:input|mlv:output)/mlv:parameter|fk:option)/rdfs:label"
    for pe in (each for each in terms if each.startswith(PREFIXES["pe"])):
        found = flowkb.query(store, f"SELECT ?label {{ <{pe}> {labels} ?label }} ORDER BY ?label")
        yield f"pe:{pe.removeprefix(PREFIXES['pe'])}", [label for (label,) in found]
    for category, meanings in groupby(flowkb.look_up(store), key=lambda meaning: meaning.category):
        yield f"dictionary's {category}", [each.name.replace(" ", "_") for each in meanings]


def surface(kb):
    parts = (python(), constants(), commands(), documents(kb), routes(), vocabulary())
    return {name: list(dict.fromkeys(words)) for part in parts for name, words in part}
