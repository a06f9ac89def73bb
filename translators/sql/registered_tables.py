"""The catalogue's sources as tables, for a script that is given no folder of tables.

`FROM trips` reads the source that is called `trips`, with the data types and the settings that it is described with.
"""

from pathlib import PurePosixPath
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE
from flowkb.kb.catalogue.names import Names, fold
from flowkb.kb.errors import InputError, listing
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.xlm import conventions, pe_facts
from flowkb.kb.xlm.roles import READS
from flowkb.translators.context import Context
from flowkb.translators.sql.dialects import DEFAULT_SCHEMAS


class StoredTable(NamedTuple):
    """What a Scan needs to read a source."""

    operation: str
    columns: dict[str, str]
    settings: dict[str, str]


class RegisteredTables:
    """The user's sources, by the names that a query may give them."""

    def __init__(self, context: Context) -> None:
        self._context = context
        catalogue = context.catalogue
        self._sources = {}
        for iri in catalogue.source_pes:
            if not catalogue.terms[iri].source.startswith(BUILT_IN):
                self._sources[iri] = catalogue.pes[iri]
        self._names = Names(catalogue, preferred=self._sources)

    def names(self) -> list[str]:
        """The name of each source that is a file or a table."""
        return sorted(self._names.short(iri) for iri, pe in self._sources.items() if pe.store_optype in READS)

    def find(self, name: str) -> PE | None:
        """The source that a query's name for a table stands for. Raises InputError if it fits several."""
        found = self._fitting(name)
        schema, _, bare_name = name.rpartition(".")
        if not found and schema.casefold() in DEFAULT_SCHEMAS:
            found = self._fitting(bare_name)
        if len(found) > 1:
            options = listing(sorted(conventions.quoted(self._names.short(iri)) for iri in found), "or")
            raise InputError(f"{name} fits several registered tables. Write {options}.")
        return self._sources[found[0]] if found else None

    def stored_table(self, source: PE) -> StoredTable:
        """How the source is read. Raises InputError if its rows are not in a file or a table."""
        context = self._context
        operation = source.store_optype or ""
        if operation not in READS or len(source.ports) != 1:
            name = self._names.short(source.iri)
            raise InputError(
                f"{name} is registered, but it is neither a file nor a table. Ask for its rows with --goal."
            )
        columns = {}
        for output in source.ports[0].parameters:
            data_type = context.data_type_of(output.alternatives[0]) or "string"
            columns[output.label] = context.dictionary.data_type(data_type) or "string"
        settings = {}
        # An option's default comes after what the PE itself says, and so wins, as it does in a plan.
        for fact, value in pe_facts.facts_of(source, context.catalogue, context.root, context.folder).items():
            if pe_facts.setting_of(fact) and value:
                settings[pe_facts.setting_of(fact)] = value
        return StoredTable(operation, columns, settings)

    def _fitting(self, name: str) -> list[str]:
        """The sources with this name of their own, else those whose table has it, else those whose file has it."""
        # `shop.orders` is SQL's way to write `shop:orders`.
        called = [iri for iri in self._names.candidates(name.replace(".", ":"), "pe") if iri in self._sources]
        if called:
            return called
        for stored_name in (_table_name, _bare_table_name, _file_name):
            found = [iri for iri, pe in self._sources.items() if fold(stored_name(pe)) == fold(name)]
            if found:
                return found
        return []


def _table_name(source: PE) -> str:
    return (source.table or "").replace('"', "")


def _bare_table_name(source: PE) -> str:
    return _table_name(source).rpartition(".")[2]


def _file_name(source: PE) -> str:
    return PurePosixPath(source.file or "").name.partition(".")[0]
