"""From what a user types to an IRI, and from an IRI to the shortest name that leads back to it."""

from collections.abc import Iterable, Iterator, Mapping
from unicodedata import normalize

from flowkb.kb.catalogue.model import Catalogue, Term, TermKind
from flowkb.kb.catalogue.types import (
    THING,
    Applied,
    Type,
    split_outside_brackets,
    type_from_text,
    type_text,
    walk,
)
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.vocabulary import local_name

_SEPARATORS = str.maketrans("", "", " _-")
_NOUNS: dict[TermKind, str] = {"type": "type", "pe": "PE", "flow": "flow"}

#: A label with more cannot stand in a list.
MOST_COMMAS = 20


def fold(name: str) -> str:
    """The name without what users vary: letter case, spaces, hyphens, underscores and how accents are encoded."""
    return normalize("NFKC", name).casefold().translate(_SEPARATORS)


def index_spellings(terms: Mapping[str, Term], aliases: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    index: dict[str, tuple[str, ...]] = {}
    spelt = [(iri, (local_name(iri), term.label, *term.synonyms, *term.related)) for iri, term in terms.items()]
    for iri, names in [*spelt, *((iri, (local_name(alias),)) for alias, iri in aliases.items())]:
        for key in dict.fromkeys(map(fold, filter(None, names))):
            if iri not in index.get(key, ()):
                index[key] = (*index.get(key, ()), iri)
    return index


class Names:
    """The names of one catalogue."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def candidates(self, name: str, *kinds: TermKind) -> list[str]:
        """The terms that fit the name best: the user's before the standard ones, exact before loose."""
        terms, name = self._catalogue.terms, name.strip()
        name = name[1:-1] if name.startswith("<") and name.endswith(">") else name
        meant = [name, *self._catalogue.prefixes.expand(name)]
        found = [iri for each in meant if (iri := self._catalogue.aliases.get(each, each)) in terms]
        if not found and ":" in name:
            spelt = {each.casefold() for each in meant}
            alike = self._catalogue.spellings.get(fold(local_name(name)), ())
            found = [iri for iri in alike if iri.casefold() in spelt]
        found = found or list(self._catalogue.spellings.get(fold(name), ()))
        found = [iri for iri in dict.fromkeys(found) if terms[iri].kind in kinds]
        if len(found) < 2:
            return found

        def distance(iri: str) -> tuple[bool, bool, int, bool]:
            term = terms[iri]
            spellings = (local_name(iri), term.label)
            tests = [
                local_name(iri) == name,
                *(spelling.casefold() == name.casefold() for spelling in spellings),
                *(fold(spelling) == fold(name) for spelling in spellings),
                fold(name) in map(fold, term.synonyms),
                True,
            ]
            # An operation and its result often share a label. Where a PE would do too, the operation is meant.
            out_of_place = term.kind == "type" and (iri in self._catalogue.operations) != ("pe" in kinds)
            return term.source.startswith(BUILT_IN), term.deprecated, tests.index(True), out_of_place

        best = min(map(distance, found))
        return sorted(iri for iri in found if distance(iri) == best)

    def resolve(self, name: str, *kinds: TermKind) -> str:
        found = self.candidates(name, *kinds)
        if len(found) == 1:
            return found[0]
        if found:
            options = listing(map(self._catalogue.prefixes.shorten, found), "or")
            raise InputError(f"{name!r} is ambiguous. Write {options}.")
        wanted = listing((_NOUNS[kind] for kind in kinds), "or")
        if other := self.candidates(name, *_NOUNS):
            raise InputError(f"{name!r} is a {_NOUNS[self._catalogue.terms[other[0]].kind]}, not a {wanted}.")
        hint = did_you_mean(self.near(name, *kinds)) or " `kb search` finds names by any word."
        raise InputError(f"No {wanted} is called {name!r}.{hint}")

    def near(self, name: str, *kinds: TermKind) -> list[str]:
        """The short names of the terms that are spelt most like this name."""
        terms, spellings = self._catalogue.terms, self._catalogue.spellings
        known = [key for key, iris in spellings.items() if any(terms[iri].kind in kinds for iri in iris)]
        near = (iri for key in near_spellings(fold(local_name(name)), known) for iri in spellings[key])
        return list(dict.fromkeys(self.short(iri) for iri in near if terms[iri].kind in kinds))[:3]

    def split(self, given: str | Iterable[str], *kinds: TermKind) -> list[str]:
        """Each name of a list option, which repeats or takes commas. A label may hold a comma itself."""
        texts = [given] if isinstance(given, str) else given
        return [name for text in texts for name in self.rejoined(split_outside_brackets(text, ","), *kinds)]

    def rejoined(self, items: list[str], *kinds: TermKind) -> Iterator[str]:
        """The items of a list, with those put together again that are one label with commas in it."""
        start = 0
        while start < len(items):
            ends = range(min(len(items), start + MOST_COMMAS + 1), start + 1, -1)
            end = next((end for end in ends if self.candidates(",".join(items[start:end]), *kinds)), start + 1)
            yield from filter(None, [",".join(items[start:end]).strip()])
            start = end

    def resolve_type(self, text: str) -> Type:
        """The type that `name`, `generic<name>` or `name&name` stands for."""

        def resolve(name: str) -> str:
            anything = name in ("anything", "owl:Thing", THING) and not self.candidates(name, "type")
            return THING if anything else self.resolve(name, "type")

        resolved = type_from_text(text, resolve, lambda name: bool(self.candidates(name, "type")))
        for member in walk(resolved):
            if isinstance(member, Applied) and member.generic not in self._catalogue.generics:
                raise InputError(f"{self.short(member.generic)} is not a generic type, as {text!r} needs it to be.")
        return resolved

    def short(self, iri: str) -> str:
        """The local name if it leads back to the term, else a CURIE, else the IRI."""
        return self._displayed(iri, 0)

    def title(self, iri: str) -> str:
        """The label if it says more than the short name does, and leads back to the term."""
        return self._displayed(iri, 1)

    def telling_label(self, iri: str) -> str:
        label = self._catalogue.terms[iri].label
        return label if fold(label) != fold(local_name(self.short(iri))) else ""

    def type_name(self, expression: Type) -> str:
        """The type as a user would type it."""
        return type_text(expression, self.short, "&")

    def type_title(self, expression: Type) -> str:
        """The type as a user would read it. That can be typed too."""
        return type_text(expression, self.title, "&")

    def _displayed(self, iri: str, form: int) -> str:
        if iri in self._catalogue.display:
            return self._catalogue.display[iri][form]
        if iri in self._catalogue.terms:
            return local_name(iri)
        return "anything" if iri == THING else self._catalogue.prefixes.shorten(iri).strip("<>")


def index_display(catalogue: Catalogue) -> dict[str, tuple[str, str]]:
    names, display = Names(catalogue), {}
    for iri, term in catalogue.terms.items():
        local = local_name(iri)
        if not term.label and catalogue.spellings.get(fold(local)) == (iri,):
            continue
        spellings = (term.label if term.kind == "flow" else local, catalogue.prefixes.shorten(iri).strip("<>"))
        short = next((name for name in spellings if names.candidates(name, term.kind) == [iri]), iri)
        telling = fold(term.label) != fold(local) and names.candidates(term.label, term.kind) == [iri]
        if telling or short != local:
            display[iri] = (short, term.label if telling else short)
    return display
