"""Writing a draft, with a known type for each column where one has its name."""

import json
import re
import unicodedata
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from flowkb.engines.draft.neighbours import NAMESPACE, Declared, drafted_types
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.names import Names
from flowkb.kb.vocabulary import PREFIXES
from flowkb.reasoner.subsumption import Subsumption

_IDENTIFIER = re.compile(r"(?i:(?:^|[\W_])(?:id|key|code))$|[a-z]I[dD]$")
#: What else a type may be stored as, for a column whose values suggest this.
_ALSO_FITS = {
    "integer": ("double", "decimal", "string"),
    "double": ("decimal",),
    "date": ("timestamp",),
    "decimal": ("double",),
}


class Column(NamedTuple):
    label: str
    data_type: str
    #: The name of its semantic type, if that is given.
    named: str | None = None
    #: Whether a function takes it, and so needs it in its own data type.
    is_input: bool = False


class Draft:
    def __init__(self, name: str, catalogue: Catalogue, folder: Path) -> None:
        self._name = _local(name)
        self._catalogue = catalogue
        self._names = Names(catalogue)
        self._subsumption = Subsumption(catalogue)
        self._prefixes = {name: PREFIXES[name] for name in ("rdfs", "mlv", "type", "fk")} | {"my": NAMESPACE}
        self._declared = drafted_types(folder)
        self._types: dict[str, str] = {}

    def text(
        self,
        facts: dict[str, str],
        inputs: Sequence[Column],
        options: Sequence[tuple[Column, Any]],
        outputs: Sequence[Column],
    ) -> str:
        said = [f"{predicate} {_text(value)}" for predicate, value in facts.items() if value]
        for column, default in options:
            given = (
                ""
                if default is None
                else f" ; fk:default {_text(str(default).lower() if isinstance(default, bool) else str(default))}"
            )
            said.append(f'fk:option [ rdfs:label {_text(column.label)} ; fk:dataType "{column.data_type}"{given} ]')
        taken = {column.label for column in inputs}
        said += (
            self._port(side, columns, taken if side == "output" else set())
            for side, columns in (("input", inputs), ("output", outputs))
            if columns
        )
        prefixes = "".join(f"@prefix {f'{prefix}:':5} <{iri}> .\n" for prefix, iri in self._prefixes.items())
        # A type and a PE cannot share an IRI.
        is_taken = (
            f"my:{self._name}" in self._types
            or getattr(self._catalogue.terms.get(NAMESPACE + self._name), "kind", "") == "type"
        )
        name = self._name + ("_pe" if inputs else "_data") * is_taken
        types = "".join(f"{each}\n" for each in self._types.values())
        heading = (
            "\n# A type says what a field means. Fields of one type feed each other, and identifiers can be joined.\n"
        )
        return f"{prefixes}{heading * bool(types)}{types}\nmy:{name} a mlv:pe ;\n    " + " ;\n    ".join(said) + " .\n"

    def _port(self, side: str, columns: Sequence[Column], taken: set[str]) -> str:
        fields = [
            f"        [ rdfs:label {_text(each.label)} ; a {self._type(each, each.label in taken)} ]"
            for each in columns
        ]
        return f"mlv:{side} [ mlv:parameter\n" + " ,\n".join(fields) + "\n    ]"

    def _type(self, column: Column, is_changed: bool) -> str:
        """An output with the name of an input is something new."""
        name = column.named or (f"{self._name}_{column.label}" if is_changed else column.label)
        if name.lower() in ("id", "key", "code", "name"):
            name = f"{self._name.removesuffix('s')}_{name}"
        known = [iri for iri in self._names.candidates(name, "type") if iri not in self._catalogue.generics]
        if len(known) == 1 and (column.named or _fits(column, self._stored(known[0]))):
            return self._written(known[0])
        is_identifier = bool(_IDENTIFIER.search(name))
        wanted = Declared("string" if is_identifier and not column.is_input else column.data_type, is_identifier)
        spellings = (_local(name) + f"_{number}" * (number > 1) for number in count(1))
        free = (each for each in spellings if NAMESPACE + each not in self._catalogue.terms)
        local = next(
            each
            for each in free
            if _fits(column, self._declared.get(each, Declared(column.data_type, False)).data_type)
        )
        declared = self._declared.setdefault(
            local, wanted if _fits(column, wanted.data_type) else Declared(column.data_type, is_identifier)
        )
        near = (iri for each in self._names.near(name, "type") for iri in self._names.candidates(each, "type"))
        similar = [self._written(iri) for iri in near if _fits(column, self._stored(iri))]
        parent, hint = (
            " ; mlv:parent type:identifier" * declared.is_identifier,
            f"  # or use {' or '.join(similar)}" * bool(similar),
        )
        self._types.setdefault(
            f"my:{local}", f'my:{local} a mlv:type{parent} ; fk:dataType "{declared.data_type}" .{hint}'
        )
        return f"my:{local}"

    def _stored(self, iri: str) -> str:
        return self._subsumption.data_type((iri,)) or ""

    def _written(self, iri: str) -> str:
        curie = (
            f"my:{iri.removeprefix(NAMESPACE)}" if iri.startswith(NAMESPACE) else self._catalogue.prefixes.shorten(iri)
        )
        prefix, _, local = curie.partition(":")
        namespace = iri.removesuffix(local)
        if (
            curie.startswith("<")
            or not re.fullmatch(r"\w[\w-]*", local)
            or self._prefixes.setdefault(prefix, namespace) != namespace
        ):
            return f"<{iri}>"
        return curie


def _fits(column: Column, stored: str) -> bool:
    family = column.data_type.partition("(")[0]
    others = ("integer",) * (family == "double") if column.is_input else _ALSO_FITS.get(family, ())
    return stored.partition("(")[0] in (family, *others)


def _local(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFC", name))
    return (
        "_".join(
            re.findall(r"[A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u1fff\u3001-\ud7ff]+", words)
        ).lower()
        or "field"
    )


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
