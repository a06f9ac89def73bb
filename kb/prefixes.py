"""The prefixes of a store: the user's own, then the well-known ones."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from flowkb.kb.vocabulary import PREFIXES


class Prefixes(NamedTuple):
    #: One namespace for each prefix. Where files disagree, the later ones are numbered: ex, ex2.
    unique: dict[str, str]
    #: Every namespace that a prefix stands for in some file.
    meanings: dict[str, list[str]]

    def shorten(self, iri: str) -> str:
        """The IRI as a CURIE, or in angle brackets if no prefix covers it."""
        covering = [(prefix, space) for prefix, space in self.unique.items() if iri.startswith(space)]
        if covering:
            prefix, namespace = max(covering, key=lambda pair: len(pair[1]))
            if not any(mark in iri[len(namespace) :] for mark in "/#?"):
                return f"{prefix}:{iri[len(namespace) :]}"
        return f"<{iri}>"

    def as_written(self, iri: str) -> str:
        """The IRI as a file that uses it would have it, for messages. A contested prefix is not numbered."""
        prefix, colon, local = self.shorten(iri).partition(":")
        namespace = self.unique.get(prefix)
        return next((known for known, spaces in self.meanings.items() if namespace in spaces), prefix) + colon + local

    def expand(self, curie: str) -> list[str]:
        """Every IRI that the CURIE can stand for, with its prefix in any letter case."""
        prefix, colon, local = curie.partition(":")
        if not colon:
            return []
        return [
            namespace + local
            for known, namespaces in self.meanings.items()
            if known.casefold() == prefix.casefold()
            for namespace in namespaces
        ]


def gather_prefixes(declared: Iterable[Mapping[str, str]]) -> Prefixes:
    """The prefixes of several files, of which an earlier one keeps a contested prefix."""
    meanings: dict[str, list[str]] = {}
    for bindings in (*declared, PREFIXES):
        for prefix, namespace in bindings.items():
            if namespace not in meanings.setdefault(prefix, []):
                meanings[prefix].append(namespace)
    unique = {prefix: namespaces[0] for prefix, namespaces in meanings.items()}
    for prefix, namespaces in list(meanings.items()):
        for namespace in namespaces[1:]:
            if namespace not in unique.values():
                numbered = (f"{prefix or 'ns'}{number}" for number in range(2, len(unique) + 3))
                spare = next(name for name in numbered if name not in unique)
                unique[spare] = namespace
                meanings[spare] = [namespace]
    return Prefixes(unique, meanings)
