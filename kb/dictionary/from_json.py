"""The dictionary's JSON form as triples, which add to what the other files say."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

from pyoxigraph import Literal

from flowkb.kb.dictionary import json_form
from flowkb.kb.dictionary.json_form import LANGUAGE_SPECIFIC, Key
from flowkb.kb.dictionary.lookup import Dictionary, fold
from flowkb.kb.dictionary.model import CALLABLE, DATATYPE, OPTYPE, PTYPE
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.sources.json_text import Members, read_json
from flowkb.kb.vocabulary import DICTIONARY, PREFIXES

_SECTIONS = {
    "categories": ("category", "xlm:Category", json_form.CATEGORY_KEYS),
    "costs": ("cost", "xlm:CostModel", json_form.COST_KEYS),
    "engines": ("engine", "xlm:Engine", json_form.ENGINE_KEYS),
}
_CLASSES = {kind: rdf_class for kind, rdf_class, _ in _SECTIONS.values()}
_OPERATIONS = "operations"


def dictionary_from_json(text: str, file: str, known: Dictionary, blank: Callable[[int], str]) -> bytes:
    """A name that `known` has means the same here. An engine, cost model or ptype is declared by its use."""
    reader = _Reader(file, known, blank)
    reader.read(read_json(text, file))
    return "".join(reader.lines).encode()


class _Reader:
    def __init__(self, file: str, known: Dictionary, blank: Callable[[int], str]) -> None:
        self._file = file
        self._known = known
        self._blanks = (f"_:{blank(number)}" for number in count())
        self._line: int | None = None
        self.lines: dict[str, None] = {}
        contents = known.contents
        #: The node for each kind of thing and folded name. An entry's kind is its category.
        self._nodes = {
            **{(e.category, fold(name)): f"<{e.iri}>" for e in contents.entries for name in e.synonyms},
            **{(e.category, fold(e.name)): f"<{e.iri}>" for e in contents.entries},
            **{("engine", fold(name)): f"<{e.iri}>" for e in contents.engines for name in (*e.synonyms, e.name)},
            **{("category", fold(each.name)): f"<{each.iri}>" for each in contents.categories},
            **{("cost", fold(each.name)): f"<{each.iri}>" for each in contents.costs},
        }
        engines = {each.name: f"<{each.iri}>" for each in contents.engines}
        #: The names that each engine has for each entry.
        self._native: dict[tuple[str, str], set[str]] = {}
        for mapping in contents.mappings:
            names = self._native.setdefault((engines[mapping.engine], f"<{mapping.entry}>"), set())
            names.update(map(fold, (mapping.name, *mapping.synonyms)))

    def read(self, document: Any) -> None:
        self._line = getattr(document, "line", 1)
        for key in self._object(document, "the dictionary"):
            if key not in (*_SECTIONS, _OPERATIONS) and not key.endswith(LANGUAGE_SPECIFIC):
                hint = did_you_mean(near_spellings(key, [*_SECTIONS, _OPERATIONS]))
                raise self._fault(f"{key!r} is not a section of a dictionary.{hint}")
        for section, (kind, _, keys) in _SECTIONS.items():
            for each in self._objects(document, section):
                self._refuse_strangers(each, keys)
                self._describe(self._node(kind, self._name(each, keys[0].json)), each, keys[1:])
        for each in self._objects(document, _OPERATIONS):
            self._node(self._category(each), self._name(each, "xlm.name"))
        for each in self._objects(document, _OPERATIONS):
            self._operation(each)
        for key in (key for key in document if key.endswith(LANGUAGE_SPECIFIC)):
            engine = self._node("engine", key.removesuffix(LANGUAGE_SPECIFIC))
            for native in (table := self._object(document[key], key)):
                self._language_specific(engine, native, self._name(table, native))

    def _category(self, members: Members) -> str:
        name = self._name(members, "category") if "category" in members else OPTYPE
        if ("category", fold(name)) not in self._nodes:
            hint = did_you_mean(near_spellings(name, (each.name for each in self._known.contents.categories)))
            raise self._fault(f'the category {name!r} is not among the "categories".{hint}')
        return next((each.name for each in self._known.contents.categories if fold(each.name) == fold(name)), name)

    def _operation(self, members: Members) -> None:
        entry = self._node(self._category(members), self._name(members, "xlm.name"))
        self._describe(entry, members, json_form.ENTRY_KEYS[2:])
        own = [key.json for key in json_form.ENTRY_KEYS]
        for key in (key for key in members if key not in own):
            if not isinstance(members[key], list | dict):
                raise self._fault(f"{key!r} is an unknown key.{did_you_mean(near_spellings(key, own))}")
            engine = self._node("engine", key)
            for each in self._objects(members, key):
                if flags := {name: each.pop(name) for name, value in list(each.items()) if isinstance(value, bool)}:
                    each["physical"] = [*self._texts(each, "physical"), *(name for name in flags if flags[name])]
                self._refuse_strangers(each, json_form.MAPPING_KEYS)
                if "name" not in each and "synonyms" not in each:
                    raise self._fault(f'this implementation for {key} has no "name".')
                if (each.get("name") or each.get("synonyms")) and not self._is_known(key, entry, each):
                    self._describe(self._mapping(engine, entry), each, json_form.MAPPING_KEYS)
                    names = (*self._texts(each, "name"), *self._texts(each, "synonyms"))
                    self._native.setdefault((engine, entry), set()).update(map(fold, names))

    def _is_known(self, engine: str, entry: str, members: Members) -> bool:
        """Whether the mapping says nothing that one of the known ones does not."""
        known = (m for m in self._known.contents.mappings if m.entry == entry[1:-1] and fold(m.engine) == fold(engine))
        given = {key: members[key.json] for key in json_form.MAPPING_KEYS if key.json in members}
        given = {key: tuple(sorted(v.items())) if isinstance(v, dict) else v for key, v in given.items()}
        given = {key: tuple(v) if isinstance(v, list) else v for key, v in given.items()}
        return any(all(getattr(mapping, key.field) == value for key, value in given.items()) for mapping in known)

    def _language_specific(self, engine: str, native: str, logical: str) -> None:
        kinds = dict.fromkeys([OPTYPE, *CALLABLE, DATATYPE, *(kind for kind, _ in self._nodes)])
        entries = [node for kind in kinds if kind not in _CLASSES and (node := self._nodes.get((kind, fold(logical))))]
        if not entries:
            hint = did_you_mean(near_spellings(logical, (entry.name for entry in self._known.contents.entries)))
            raise self._fault(f"{native!r} is mapped to {logical!r}, which is not a name in the dictionary.{hint}")
        if not any(fold(native) in self._native.get((engine, entry), ()) for entry in entries):
            # The first name that an engine has for an entry is the one to write.
            names = self._native.setdefault((engine, entries[0]), set())
            predicate = "xlm:alsoCalled" if names else "xlm:nativeName"
            self._say(self._mapping(engine, entries[0]), predicate, Literal(native))
            names.add(fold(native))

    def _mapping(self, engine: str, entry: str, predicate: str = "xlm:mapping") -> str:
        node = next(self._blanks)
        self._say(engine, predicate, node)
        self._say(node, "xlm:maps", entry)
        return node

    def _describe(self, node: str, members: Members, keys: tuple[Key, ...]) -> None:
        for key in (key for key in keys if key.json in members):
            if key.kind == "parts":
                for logical in (parts := self._object(members[key.json], key.json)):
                    part = self._mapping(node, self._node(PTYPE, logical), key.predicate)
                    self._say(part, "xlm:nativeName", Literal("".join(self._texts(parts, logical))))
            else:
                for value in self._terms(members, key):
                    self._say(node, key.predicate, value)

    def _terms(self, members: Members, key: Key) -> Iterator[object]:
        value = members[key.json]
        if key.kind == "flag":
            if not isinstance(value, bool):
                raise self._fault(f"{key.json!r} is true or false.")
            yield Literal(value)
        elif key.kind == "number":
            if not isinstance(value, str) or not (value.isdecimal() and len(value) < 10):
                raise self._fault(f"{key.json!r} is a whole number.")
            yield Literal(int(value))
        elif key.kind in ("text", "texts"):
            yield from map(Literal, self._texts(members, key.json))
        else:
            yield from (self._node(key.kind, name) for name in self._texts(members, key.json) if name)

    def _node(self, kind: str, name: str) -> str:
        if (kind, fold(name)) not in self._nodes:
            node = self._nodes[kind, fold(name)] = f"<{DICTIONARY}{quote(kind, safe='')}.{quote(name, safe='')}>"
            self._say(node, "rdfs:label", Literal(name))
            if kind in _CLASSES:
                self._say(node, "rdf:type", _iri(_CLASSES[kind]))
            else:
                self._say(node, "xlm:category", self._nodes["category", fold(kind)])
        return self._nodes[kind, fold(name)]

    def _say(self, subject: str, predicate: str, value: object) -> None:
        self.lines[f"{subject} {_iri(predicate)} {value} .\n"] = None

    def _object(self, value: Any, what: str) -> Members:
        if not isinstance(value, Members):
            raise self._fault(f"{what} must be an object, {{...}}.")
        self._line = value.line
        return value

    def _objects(self, members: Members, key: str) -> Iterator[Members]:
        value = members.get(key, [])
        return (self._object(each, f"each item of {key!r}") for each in (value if isinstance(value, list) else [value]))

    def _texts(self, members: Members, key: str) -> list[str]:
        value = members.get(key, [])
        if not all(isinstance(each, str) for each in (value if isinstance(value, list) else [value])):
            raise self._fault(f"{key!r} takes text.")
        return [each.strip() for each in (value if isinstance(value, list) else [value])]

    def _name(self, members: Members, key: str) -> str:
        if not isinstance(name := members.get(key), str) or not name.strip():
            raise self._fault(f"{key!r} needs a name as its value.")
        return name.strip()

    def _refuse_strangers(self, members: Members, keys: tuple[Key, ...]) -> None:
        own = [key.json for key in keys]
        for key in (key for key in members if key not in own):
            raise self._fault(f"{key!r} is none of {', '.join(own)}.{did_you_mean(near_spellings(key, own))}")

    def _fault(self, cause: str) -> InputError:
        return InputError(cause, self._file, self._line)


def _iri(curie: str) -> str:
    prefix, _, name = curie.partition(":")
    return f"<{PREFIXES[prefix]}{name}>"
