"""Looking names up in the dictionary, and adding to it."""

from dataclasses import dataclass

from flowkb.api.store import Store, current_snapshot
from flowkb.kb.dictionary.json_form import ENTRY_KEYS, dictionary_to_json
from flowkb.kb.dictionary.lookup import Dictionary, fold
from flowkb.kb.dictionary.model import AGNOSTIC, PTYPE, Entry, Mapping
from flowkb.kb.dictionary.template import json_template, turtle_template
from flowkb.kb.errors import InputError, did_you_mean, near_spellings


@dataclass(frozen=True)
class NativeName:
    """One way in which an engine has a logical name."""

    engine: str
    name: str
    synonyms: tuple[str, ...]
    implementation: str
    #: The engine's name for each logical ptype.
    ptypes: dict[str, str]
    #: The name of the cost model.
    cost: str
    #: Such as `streaming`.
    physical: tuple[str, ...]
    template: str
    for_arguments: str
    #: What a call of it is read as, where that is not just the logical name.
    means: str
    #: False for a name that is only read.
    written: bool


@dataclass(frozen=True)
class Meaning:
    """A logical name in the dictionary, and what the engines call it."""

    name: str
    category: str
    description: str
    synonyms: tuple[str, ...]
    #: Each ptype of an operation, with its description.
    parameters: dict[str, str]
    native_names: tuple[NativeName, ...]


def look_up(store: Store, name: str | None = None, *, engine: str | None = None) -> list[Meaning]:
    """What the name means: as a logical name, as an engine's, or as a category. With none, every entry.

    `engine` keeps to that engine's names, and to those of the engine that it is based on.
    """
    dictionary = dictionary_of(store)
    only = engine and dictionary.known_engine(engine).name
    return [_meaning(dictionary, entry, only) for entry in _entries(dictionary, name, only)]


def export_dictionary(store: Store, name: str | None = None, *, engine: str | None = None) -> str:
    """The same entries in the JSON form of the xLM specification, which `register` reads."""
    dictionary = dictionary_of(store)
    only = engine and dictionary.known_engine(engine).name
    engines = dictionary.lineage(only) if only else [each.name for each in dictionary.contents.engines]
    return dictionary_to_json(dictionary, _entries(dictionary, name, only), engines)


def engine_template(store: Store, engine: str, *, format: str = "turtle") -> str:
    """A file, in turtle or json, with a blank for each of the engine's names. Registering it adds the engine."""
    name = engine.strip()
    if not name or not name.isprintable() or name in (key.json for key in ENTRY_KEYS) or fold(name) == AGNOSTIC:
        raise InputError(f"An engine cannot be called {engine!r}.")
    if format not in ("turtle", "json"):
        raise InputError(f"A template is written as turtle or json, not as {format}.")
    return (json_template if format == "json" else turtle_template)(dictionary_of(store), name)


def dictionary_of(store: Store) -> Dictionary:
    return Dictionary(current_snapshot(store).catalogue.dictionary)


def _entries(dictionary: Dictionary, name: str | None, engine: str | None) -> list[Entry]:
    entries = dictionary.contents.entries
    if not name:
        return [each for each in entries if engine in (None, AGNOSTIC) or _mappings(dictionary, each, engine)]
    engines = [engine] if engine else [each.name for each in dictionary.contents.engines]
    ptypes = (logical for each in engines for _, logical in dictionary.ptypes(each).get(fold(name), ()))
    stored = dictionary.data_type(name) if "(" in name else None
    found = [
        *dictionary.named(stored.partition("(")[0] if stored else name),
        *(dictionary.entries[each.entry] for each in dictionary.native(name, engine)),
        *filter(None, (dictionary.entry(each, PTYPE) for each in ptypes)),
    ]
    if not engine and dictionary.named(name):
        found = dictionary.named(name)
    if found := found or [each for each in _entries(dictionary, None, engine) if fold(each.category) == fold(name)]:
        return list(dict.fromkeys(found))
    mappings = (
        each for each in dictionary.contents.mappings if not engine or each.engine in dictionary.lineage(engine)
    )
    known = [*(n for each in mappings for n in (each.name, *each.synonyms)), *(each.name for each in entries)]
    hint = did_you_mean(near_spellings(name, known)) or " `kb dictionary` lists them all."
    if dictionary.engine(name):
        hint = f" For the engine's names, give --engine {name}."
    raise InputError(f"The dictionary has nothing called {name!r}{f' in {engine}' if engine else ''}.{hint}")


def _mappings(dictionary: Dictionary, entry: Entry, engine: str | None) -> list[Mapping]:
    engines = dictionary.lineage(engine) if engine else None
    found = [each for each in dictionary.contents.mappings if each.entry == entry.iri]
    if entry.category == PTYPE:
        parts = (
            (m.engine, native) for m in dictionary.contents.mappings for own, native in m.parts if own == entry.name
        )
        found += (Mapping(owner, entry.iri, native) for owner, native in dict.fromkeys(parts))
    if engines:
        nearest = next((name for name in engines if any(each.engine == name for each in found)), None)
        return [each for each in found if each.engine == nearest]
    return sorted(found, key=lambda mapping: mapping.engine)


def _meaning(dictionary: Dictionary, entry: Entry, engine: str | None) -> Meaning:
    ptypes = filter(None, (dictionary.entry(each, PTYPE) for each in (*entry.requires, *entry.takes)))
    parameters = {each.name: "Required. " * (each.name in entry.requires) + each.description for each in ptypes}
    native_names = (
        NativeName(
            each.engine,
            each.name or each.synonyms[0],
            each.synonyms[not each.name :],
            each.implementation,
            dict(each.parts),
            each.cost or entry.cost,
            each.physical,
            each.template,
            each.for_arguments,
            each.means,
            bool(each.name),
        )
        for each in _mappings(dictionary, entry, engine)
    )
    return Meaning(entry.name, entry.category, entry.description, entry.synonyms, parameters, tuple(native_names))
