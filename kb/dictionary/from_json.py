"""Reading the dictionary's JSON form as triples, which add to what the other files say.

JSON refers to things by name, and RDF by node. A name is looked up within its *kind*: `engine`, `cost`, `category`,
or for an entry the name of its category. A *node* here is an IRI or a blank node as N-Triples writes it.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote

from pyoxigraph import Literal

from flowkb.kb.dictionary import json_form
from flowkb.kb.dictionary.json_form import LANGUAGE_SPECIFIC, JsonKey
from flowkb.kb.dictionary.lookup import Dictionary, fold
from flowkb.kb.dictionary.model import CALLABLE, DATATYPE, OPTYPE, PTYPE, Contents
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.sources.json_text import Members, read_json
from flowkb.kb.vocabulary import DICTIONARY, PREFIXES


class _DictionarySection(NamedTuple):
    """A list of things other than entries."""

    kind: str
    #: The keys of each thing. The first holds its name.
    keys: tuple[JsonKey, ...]


_SECTIONS = {
    "categories": _DictionarySection("category", json_form.CATEGORY_KEYS),
    "costs": _DictionarySection("cost", json_form.COST_KEYS),
    "engines": _DictionarySection("engine", json_form.ENGINE_KEYS),
}
_OPERATIONS = "operations"
#: The class of each kind of thing that is not an entry.
_CLASSES = {"category": "xlm:Category", "cost": "xlm:CostModel", "engine": "xlm:Engine"}
#: The keys of an entry, less the two that identify it.
_ENTRY_DETAILS = tuple(key for key in json_form.ENTRY_KEYS if key.field not in ("category", "name"))


def dictionary_from_json(text: str, file: str, known: Dictionary, blank: Callable[[int], str]) -> bytes:
    """The N-Triples that a dictionary in JSON states. `blank` gives the label of the n-th blank node.

    A name that `known` has means the same here. An engine, a cost model or a ptype is declared by its use.
    """
    reader = _JsonDictionaryReader(file, known.contents, blank)
    reader.read(read_json(text, file))
    return "".join(reader.triples).encode()


class _JsonDictionaryReader:
    def __init__(self, file: str, known: Contents, blank: Callable[[int], str]) -> None:
        self._file = file
        self._known = known
        self._blank_labels = map(blank, count())
        #: The line of the object that was opened last, for messages.
        self._line: int | None = None
        # These two start with what is known, and grow as the file is read.
        self._nodes = _nodes_by_kind_and_name(known)
        self._native_names = _native_names_by_engine_and_entry(known)
        #: The lines of N-Triples, in order and once each.
        self.triples: dict[str, None] = {}

    def read(self, document: Any) -> None:
        self._line = getattr(document, "line", 1)
        self._refuse_unknown_sections(self._object(document, "the dictionary"))
        for name, section in _SECTIONS.items():
            for members in self._objects(document, name):
                self._read_declaration(section, members)
        # An entry may refer to one that comes later, so all are declared first.
        for members in self._objects(document, _OPERATIONS):
            self._entry_node(members)
        for members in self._objects(document, _OPERATIONS):
            self._read_entry(members)
        for key in document:
            if key.endswith(LANGUAGE_SPECIFIC):
                self._read_language_specific(key, document[key])

    # The parts of the document

    def _read_declaration(self, section: _DictionarySection, members: Members) -> None:
        """Read a category, a cost model or an engine."""
        self._refuse_unknown_keys(members, section.keys)
        node = self._node(section.kind, self._name(members, section.keys[0].json))
        self._describe(node, members, section.keys[1:])

    def _read_entry(self, members: Members) -> None:
        """Read an item of `operations`. Each key that is not an entry's own is an engine, and holds its mappings."""
        entry = self._entry_node(members)
        self._describe(entry, members, _ENTRY_DETAILS)
        own_keys = [key.json for key in json_form.ENTRY_KEYS]
        for key, value in members.items():
            if key in own_keys:
                continue
            if not isinstance(value, list | dict):
                raise self._error(f"{key!r} is an unknown key.{did_you_mean(near_spellings(key, own_keys))}")
            # The engine is declared even if it has no mappings.
            self._node("engine", key)
            for mapping in self._objects(members, key):
                self._read_mapping(key, entry, mapping)

    def _read_mapping(self, engine_name: str, entry: str, members: Members) -> None:
        self._move_flags_to_physical(members)
        self._refuse_unknown_keys(members, json_form.MAPPING_KEYS)
        if "name" not in members and "synonyms" not in members:
            raise self._error(f'this implementation for {engine_name} has no "name".')
        is_blank = not members.get("name") and not members.get("synonyms")
        if is_blank or self._is_known_mapping(engine_name, entry, members):
            return
        engine = self._node("engine", engine_name)
        self._describe(self._new_mapping(engine, "xlm:mapping", entry), members, json_form.MAPPING_KEYS)
        names = self._texts(members, "name") + self._texts(members, "synonyms")
        self._native_names.setdefault((engine, entry), set()).update(map(fold, names))

    def _move_flags_to_physical(self, members: Members) -> None:
        """Turn a mapping's `"streaming": true` into `"physical": ["streaming"]`."""
        flags = {name: value for name, value in members.items() if isinstance(value, bool)}
        if not flags:
            return
        for name in flags:
            del members[name]
        members["physical"] = self._texts(members, "physical") + [name for name in flags if flags[name]]

    def _is_known_mapping(self, engine_name: str, entry: str, members: Members) -> bool:
        """Whether one of the known mappings says all that this one does."""
        given = {}
        for key in json_form.MAPPING_KEYS:
            if key.json in members:
                given[key.field] = _as_field_value(members[key.json])
        for mapping in self._known.mappings:
            is_comparable = f"<{mapping.entry}>" == entry and fold(mapping.engine) == fold(engine_name)
            if is_comparable and all(getattr(mapping, field) == value for field, value in given.items()):
                return True
        return False

    def _read_language_specific(self, key: str, value: Any) -> None:
        """Read an engine's table from native names to logical ones."""
        engine = self._node("engine", key.removesuffix(LANGUAGE_SPECIFIC))
        table = self._object(value, key)
        for native in table:
            logical = self._name(table, native)
            entries = self._entries_named(logical)
            if not entries:
                hint = did_you_mean(near_spellings(logical, [entry.name for entry in self._known.entries]))
                raise self._error(f"{native!r} is mapped to {logical!r}, which is not a name in the dictionary.{hint}")
            if not any(fold(native) in self._native_names.get((engine, entry), ()) for entry in entries):
                self._add_native_name(engine, entries[0], native)

    def _add_native_name(self, engine: str, entry: str, native: str) -> None:
        names = self._native_names.setdefault((engine, entry), set())
        # The first name that an engine has for an entry is the one to write.
        predicate = "xlm:alsoCalled" if names else "xlm:nativeName"
        self._state(self._new_mapping(engine, "xlm:mapping", entry), predicate, Literal(native))
        names.add(fold(native))

    # Nodes and triples

    def _node(self, kind: str, name: str) -> str:
        """The node of this kind and name. It is declared if there is none yet."""
        key = (kind, fold(name))
        if key in self._nodes:
            return self._nodes[key]
        node = f"<{DICTIONARY}{quote(kind, safe='')}.{quote(name, safe='')}>"
        self._nodes[key] = node
        self._state(node, "rdfs:label", Literal(name))
        if kind in _CLASSES:
            self._state(node, "rdf:type", _expanded(_CLASSES[kind]))
        else:
            self._state(node, "xlm:category", self._nodes["category", fold(kind)])
        return node

    def _entry_node(self, members: Members) -> str:
        return self._node(self._category_of(members), self._name(members, "xlm.name"))

    def _category_of(self, entry: Members) -> str:
        """The entry's category, spelt as the known dictionary has it."""
        name = self._name(entry, "category") if "category" in entry else OPTYPE
        known_names = [category.name for category in self._known.categories]
        if ("category", fold(name)) not in self._nodes:
            hint = did_you_mean(near_spellings(name, known_names))
            raise self._error(f'the category {name!r} is not among the "categories".{hint}')
        for known_name in known_names:
            if fold(known_name) == fold(name):
                return known_name
        return name

    def _entries_named(self, name: str) -> list[str]:
        """The entries of this name in any category: operations first, then functions, then data types."""
        kinds = [OPTYPE, *CALLABLE, DATATYPE]
        kinds += [kind for kind, _ in self._nodes]
        entries = []
        for kind in dict.fromkeys(kinds):
            if kind not in _CLASSES and (kind, fold(name)) in self._nodes:
                entries.append(self._nodes[kind, fold(name)])
        return entries

    def _new_mapping(self, owner: str, predicate: str, entry: str) -> str:
        """A blank node that maps the entry: an engine's xlm:mapping, or a mapping's xlm:part."""
        node = f"_:{next(self._blank_labels)}"
        self._state(owner, predicate, node)
        self._state(node, "xlm:maps", entry)
        return node

    def _describe(self, node: str, members: Members, keys: tuple[JsonKey, ...]) -> None:
        """State what the object has under these keys."""
        for key in keys:
            if key.json not in members:
                continue
            if key.kind == "parts":
                self._describe_parts(node, key, self._object(members[key.json], key.json))
            else:
                for value in self._rdf_values(members, key):
                    self._state(node, key.predicate, value)

    def _describe_parts(self, mapping: str, key: JsonKey, parts: Members) -> None:
        for logical in parts:
            part = self._new_mapping(mapping, key.predicate, self._node(PTYPE, logical))
            self._state(part, "xlm:nativeName", Literal("".join(self._texts(parts, logical))))

    def _rdf_values(self, members: Members, key: JsonKey) -> Iterator[Literal | str]:
        """The literals or the nodes that the value under this key stands for."""
        value = members[key.json]
        if key.kind == "flag":
            if not isinstance(value, bool):
                raise self._error(f"{key.json!r} must be true or false.")
            yield Literal(value)
        elif key.kind == "number":
            # `read_json` gives each number as the text that it was written with.
            if not isinstance(value, str) or not value.isdecimal() or len(value) >= 10:
                raise self._error(f"{key.json!r} must be a whole number.")
            yield Literal(int(value))
        elif key.kind in ("text", "texts"):
            for text in self._texts(members, key.json):
                yield Literal(text)
        else:
            for name in self._texts(members, key.json):
                if name:
                    yield self._node(key.kind, name)

    def _state(self, subject: str, predicate: str, value: Literal | str) -> None:
        self.triples[f"{subject} {_expanded(predicate)} {value} .\n"] = None

    # Checked access to JSON values

    def _object(self, value: Any, what: str) -> Members:
        if not isinstance(value, Members):
            raise self._error(f"{what} must be an object, {{...}}.")
        self._line = value.line
        return value

    def _objects(self, members: Members, key: str) -> Iterator[Members]:
        """The objects under the key, one at a time, so that a message has the line of the one being read."""
        for item in _as_list(members.get(key, [])):
            yield self._object(item, f"each item of {key!r}")

    def _texts(self, members: Members, key: str) -> list[str]:
        texts = []
        for item in _as_list(members.get(key, [])):
            if not isinstance(item, str):
                raise self._error(f"{key!r} takes text.")
            texts.append(item.strip())
        return texts

    def _name(self, members: Members, key: str) -> str:
        name = members.get(key)
        if not isinstance(name, str) or not name.strip():
            raise self._error(f"{key!r} needs a name as its value.")
        return name.strip()

    def _refuse_unknown_sections(self, document: Members) -> None:
        sections = [*_SECTIONS, _OPERATIONS]
        for key in document:
            if key not in sections and not key.endswith(LANGUAGE_SPECIFIC):
                hint = did_you_mean(near_spellings(key, sections))
                raise self._error(f"{key!r} is not a section of a dictionary.{hint}")

    def _refuse_unknown_keys(self, members: Members, keys: tuple[JsonKey, ...]) -> None:
        allowed = [key.json for key in keys]
        for key in members:
            if key not in allowed:
                hint = did_you_mean(near_spellings(key, allowed))
                raise self._error(f"{key!r} is none of {', '.join(allowed)}.{hint}")

    def _error(self, cause: str) -> InputError:
        return InputError(cause, self._file, self._line)


def _nodes_by_kind_and_name(known: Contents) -> dict[tuple[str, str], str]:
    """The node of each known thing, by its kind and its folded name. An entry's name wins over another's synonym."""
    nodes = {}
    for entry in known.entries:
        for synonym in entry.synonyms:
            nodes[entry.category, fold(synonym)] = f"<{entry.iri}>"
    for entry in known.entries:
        nodes[entry.category, fold(entry.name)] = f"<{entry.iri}>"
    for engine in known.engines:
        for name in (*engine.synonyms, engine.name):
            nodes["engine", fold(name)] = f"<{engine.iri}>"
    for category in known.categories:
        nodes["category", fold(category.name)] = f"<{category.iri}>"
    for cost in known.costs:
        nodes["cost", fold(cost.name)] = f"<{cost.iri}>"
    return nodes


def _native_names_by_engine_and_entry(known: Contents) -> dict[tuple[str, str], set[str]]:
    """The folded names that each engine has for each entry, by their two nodes."""
    engines = {engine.name: f"<{engine.iri}>" for engine in known.engines}
    native_names: dict[tuple[str, str], set[str]] = {}
    for mapping in known.mappings:
        names = native_names.setdefault((engines[mapping.engine], f"<{mapping.entry}>"), set())
        names.update(map(fold, (mapping.name, *mapping.synonyms)))
    return native_names


def _as_field_value(value: Any) -> Any:
    """A JSON value as a field of a Mapping would hold it."""
    if isinstance(value, dict):
        return tuple(sorted(value.items()))
    if isinstance(value, list):
        return tuple(value)
    return value


def _as_list(value: Any) -> list[Any]:
    """The items of a list. A single value may stand for a list of one."""
    return value if isinstance(value, list) else [value]


def _expanded(curie: str) -> str:
    prefix, _, name = curie.partition(":")
    return f"<{PREFIXES[prefix]}{name}>"
