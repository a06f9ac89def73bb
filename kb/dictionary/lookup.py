"""Finding names in the dictionary, in either direction and in any letter case."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from unicodedata import normalize

from flowkb.kb.dictionary.model import AGNOSTIC, CALLABLE, DATATYPE, OPTYPE, PTYPE, Contents, Engine, Entry, Mapping
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings

_SIZED = re.compile(r"([^()]*+)(?:\(\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?\))?")


@lru_cache(maxsize=10_000)
def fold(name: str) -> str:
    """The name without what users vary. `GROUP BY` is `groupby`, but `-` is itself."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "", normalize("NFKC", name).strip().casefold())


class Dictionary:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.entries = {entry.iri: entry for entry in contents.entries}
        self._engines = {fold(name): each for each in contents.engines for name in (*each.synonyms, each.name)}
        self._named: dict[str, list[Entry]] = {}
        for name, entry in [
            *((each.name, each) for each in contents.entries),
            *((name, each) for each in contents.entries for name in each.synonyms),
        ]:
            self._named.setdefault(fold(name), []).append(entry)
        self._mappings: dict[tuple[str, str], list[Mapping]] = {}
        self._native: dict[str, list[Mapping]] = {}
        for mapping in contents.mappings:
            if mapping.name:
                self._mappings.setdefault((mapping.engine, mapping.entry), []).append(mapping)
            for name in dict.fromkeys(map(fold, filter(None, (mapping.name, *mapping.synonyms)))):
                self._native.setdefault(name, []).append(mapping)
        self._data_types: dict[str, str | None] = {}
        self._ptypes: dict[str, dict[str, list[tuple[str, str]]]] = {}

    def engine(self, name: str) -> Engine | None:
        return self._engines.get(fold(name))

    def known_engine(self, name: str) -> Engine:
        if engine := self.engine(name):
            return engine
        names = [each.name for each in self.contents.engines]
        hint = did_you_mean(near_spellings(name, names)) or f" It has {listing(names)}."
        raise InputError(f"The dictionary has no engine called {name!r}.{hint}")

    def engine_name(self, name: str) -> str:
        """The dictionary's spelling, if it has the engine. No name is the agnostic one."""
        engine = self.engine(name or AGNOSTIC)
        return engine.name if engine else name

    def lineage(self, engine: str) -> list[str]:
        """The engine, and then each that it is based on."""
        names = [self.engine_name(engine)]
        while (found := self.engine(names[-1])) and found.based_on and found.based_on not in names:
            names.append(found.based_on)
        return names

    def named(self, name: str) -> list[Entry]:
        """The entries that have this logical name, or else this synonym."""
        return list(dict.fromkeys(self._named.get(fold(name), ())))

    def entry(self, name: str, *categories: str) -> Entry | None:
        return next((each for each in self._named.get(fold(name), ()) if each.category in categories), None)

    def names(self, *categories: str) -> list[str]:
        return [entry.name for entry in self.contents.entries if entry.category in categories]

    def operation(self, optype: str) -> Entry | None:
        return self.entry(optype, OPTYPE)

    def connects(self, optype: str) -> bool:
        operation = self.operation(optype)
        return bool(operation and operation.connects)

    def function(self, name: str) -> Entry | None:
        return self.entry(name, *CALLABLE)

    def native(self, name: str, engine: str | None = None) -> list[Mapping]:
        """The mappings in which this is the engine's name, or any engine's. The plainest come first."""
        engines = self.lineage(engine) if engine else None
        found = (each for each in self._native.get(fold(name), ()) if engines is None or each.engine in engines)
        return sorted(found, key=lambda mapping: bool(mapping.template))

    def mappings(self, engine: str, entry: Entry) -> Sequence[Mapping]:
        """The engine's ways to write the entry: its own, or else those of the engine that it is based on."""
        return next(filter(None, (self._mappings.get((each, entry.iri)) for each in self.lineage(engine))), ())

    def mapping_for(self, engine: str, entry: Entry, families: Sequence[str]) -> Mapping | None:
        """How the engine writes a function for arguments of these data types."""
        for each in self.lineage(engine):
            fitting = [found for found in self._mappings.get((each, entry.iri), ()) if found.takes(families)]
            if fitting:
                return next((found for found in fitting if found.for_arguments), fitting[0])
        return None

    def data_type(self, name: str) -> str | None:
        """The logical data type for a name of any engine. Only a decimal keeps its size."""
        if name not in self._data_types:
            sized = _SIZED.fullmatch(name.strip())
            natives = (self.entries[each.entry] for each in self.native(sized[1])) if sized else ()
            entry = sized and (
                self.entry(sized[1], DATATYPE) or next((e for e in natives if e.category == DATATYPE), None)
            )
            size = f"({int(sized[2])},{int(sized[3] or 0)})" if sized and sized[2] else ""
            self._data_types[name] = entry.name + size * (entry.name == "decimal") if entry else None
        return self._data_types[name]

    def ptype(self, engine: str, name: str, operation: Entry | None) -> Entry | None:
        """The logical ptype that the engine's ptype stands for, in this operation if it has one of that name."""
        if self.engine_name(engine) == AGNOSTIC:
            return self.entry(name, PTYPE)
        found = self.ptypes(engine).get(fold(name), [])
        taken = (*operation.requires, *operation.takes) if operation else ()
        own = [logical for owner, logical in found if operation and owner == operation.iri]
        own += (logical for _, logical in found if logical in taken)
        return self.entry((own or [found[0][1]])[0], PTYPE) if found else None

    def ptypes(self, engine: str) -> dict[str, list[tuple[str, str]]]:
        """For each of the engine's ptypes, folded: the entries that have it, each with its logical ptype."""
        if engine not in self._ptypes:
            found = self._ptypes[engine] = {}
            for native, owner, logical in self._parts(self.lineage(engine)):
                found.setdefault(fold(native), []).append((owner, logical))
        return self._ptypes[engine]

    def _parts(self, engines: list[str]) -> Iterator[tuple[str, str, str]]:
        for mapping in (each for each in self.contents.mappings if each.engine in engines):
            yield from ((native, mapping.entry, logical) for logical, native in mapping.parts)
            if (entry := self.entries[mapping.entry]).category == PTYPE:
                yield from ((native, entry.iri, entry.name) for native in (mapping.name, *mapping.synonyms) if native)
