"""A first description of data or of a function."""

import inspect
import os
import re
from collections.abc import Mapping
from pathlib import Path

from flowkb.api.arguments import File
from flowkb.api.store import Store, current_snapshot
from flowkb.connectors.data_frames import checked_frames
from flowkb.connectors.drafts.column_types import typed_columns
from flowkb.connectors.drafts.databases import is_database, tables_in, tables_named
from flowkb.connectors.drafts.folders import tables_at
from flowkb.connectors.drafts.frames import tables_of
from flowkb.connectors.drafts.functions import signature_of
from flowkb.connectors.drafts.model import DraftOption, DraftTable
from flowkb.connectors.drafts.profiles import profile_database
from flowkb.connectors.drafts.turtle import TurtleDraft
from flowkb.connectors.environment import Environment
from flowkb.connectors.formats.text_files import EncodingError
from flowkb.engines.runtime.code import find_code
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.files import read_file
from flowkb.kb.passwords import ANY_PASSWORD, MASK, keys_in_query, masked, replace_passwords
from flowkb.kb.sources.json_text import read_json
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.sources.text import decode
from flowkb.kb.xlm.connections import scheme_of_file
from flowkb.reasoner.subsumption import Subsumption

#: `module:function`, or `folder/module.py:function`.
_FUNCTION = re.compile(r"(?P<module>.+?)(?P<extension>\.py)?:(?P<function>[^\W\d][\w.]*)")


def draft(
    store: Store,
    subject: File | Mapping[str, object],
    *,
    folder: File = ".",
    encoding: str | None = None,
    connection: str | None = None,
) -> str:
    """Turtle for a data file, a folder of them, a SQL database, or an annotated function as `module:function`.

    Data frames are given by name, as in `{"orders": frame}`, and a run is then given them as its `frames`.

    Each column or parameter gets the user's type that has its name, or else a new one. Data types, settings, keys
    and references are those that are declared, or that all the rows show. A comment that starts with `Check:` marks
    what the data does not tell. Paths start from `folder`, where the
    Turtle is to be kept. A function's module is imported. Text files that have no byte order mark are read with
    `encoding`, or else as UTF-8, and the draft records it.

    With the `connection` of its database, the subject is a dbt project's `semantic_manifest.json`.
    """
    if not isinstance(subject, str | os.PathLike):
        if encoding or connection:
            raise InputError("The draft of data frames takes no encoding and no connection.")
        return _frames_draft(store, checked_frames(subject), Path(folder))
    given = os.fspath(subject)
    home = Path(folder)
    catalogue = current_snapshot(store).catalogue
    if connection:
        _refuse_encoding(encoding, "a dbt project")
        return _dbt_draft(Path(given), connection, home, Dictionary(catalogue.dictionary))
    if given.endswith("semantic_manifest.json"):
        raise InputError("a dbt project's draft needs its tables' data types. Give --connection URL.", given)
    turtle = _new_draft(store, home)
    function_name = _FUNCTION.fullmatch(given)
    if is_database(given):
        _refuse_encoding(encoding, "a database")
        _add_tables(turtle, _tables_in_database(given, home, Dictionary(catalogue.dictionary)))
    elif function_name and not Path(given).exists():
        _refuse_encoding(encoding, "a function")
        _add_function(turtle, function_name, home)
    elif given.endswith(".py"):
        raise InputError(f"Name the function in it, as {given}:FUNCTION.")
    else:
        _add_tables(turtle, _tables_in_files(given, home, encoding))
    return turtle.text()


def _new_draft(store: Store, home: Path) -> TurtleDraft:
    snapshot = current_snapshot(store)
    removed = set()
    for name in snapshot.manifest.sources:
        file = snapshot.root / name
        # The shell empties a file before the command runs whose output is to go there.
        if not name.startswith(BUILT_IN) and not (file.is_file() and file.stat().st_size):
            removed.add(name)
    return TurtleDraft(snapshot.catalogue, Subsumption(snapshot.catalogue), home, removed)


def _dbt_draft(path: Path, connection: str, home: Path, dictionary: Dictionary) -> str:
    from flowkb.connectors.drafts.dbt.manifest import Manifest, ManifestError
    from flowkb.connectors.drafts.dbt.project import project_turtle

    document = read_json(decode(read_file(path), str(path)), str(path))
    try:
        manifest = Manifest(document)
        tables = tables_named(connection, home, dictionary, manifest.places())
        return project_turtle(manifest, tables, dictionary)
    except ManifestError as error:
        raise InputError(str(error), str(path), error.line) from None


def _frames_draft(store: Store, frames: Mapping[str, object], home: Path) -> str:
    turtle = _new_draft(store, home)
    _add_tables(turtle, tables_of(frames))
    return turtle.text()


def _refuse_encoding(encoding: str | None, subject: str) -> None:
    if encoding:
        raise InputError(f"--encoding is for text files, and this is {subject}.")


def _tables_in_database(connection: str, home: Path, dictionary: Dictionary) -> list[DraftTable]:
    """The database's tables, with the keys that it declares and those that its rows show."""
    tables = tables_in(connection, home, dictionary)
    environment = Environment(Path.cwd())
    url = environment.connection(scheme_of_file(connection) + connection, "The database")
    profile_database(tables, {"connection": url})
    for table in tables:
        table.notes = [environment.hidden(note) for note in table.notes]
    return tables


def _tables_in_files(path: str, home: Path, encoding: str | None) -> list[DraftTable]:
    """The tables at the path. No flow is run, so a file that cannot be read is a fault of the input."""
    try:
        return [_without_password(table) for table in tables_at(path, home, encoding)]
    except EncodingError as error:
        fault = InputError(error.advising("--encoding {}"))
    except RunError as error:
        fault = InputError(error.message)
    except InputError as error:
        fault = error
    shown = masked("path", path)
    for key in keys_in_query(path):
        shown = shown.replace(key, MASK)
    file = fault.file and fault.file.replace(path, shown)
    raise InputError(fault.message.replace(path, shown), file, fault.line, fault.column)


def _without_password(table: DraftTable) -> DraftTable:
    given = table.facts["fk:file"]
    table.facts["fk:file"] = replace_passwords("path", given, lambda _password: ANY_PASSWORD)
    table.notes = [note.replace(given, table.facts["fk:file"]) for note in table.notes]
    return table


def _add_tables(turtle: TurtleDraft, tables: list[DraftTable]) -> None:
    for table, columns in zip(tables, typed_columns(tables).values(), strict=True):
        options = [DraftOption(name, "string", value) for name, value in table.settings.items()]
        turtle.add(table.name, table.facts, (), options, columns, table.key, table.other_keys, table.notes)


def _add_function(turtle: TurtleDraft, name: re.Match[str], home: Path) -> None:
    module = name["module"]
    module_folder = Path()
    if name["extension"] or "/" in module:
        module_folder = Path(module).parent
        module = Path(module).name
    reference = f"{module}:{name['function']}"
    function = find_code(reference, str(module_folder.resolve())).function()
    if module_folder.resolve() != home.resolve() and (module_folder / f"{module}.py").exists():
        raise InputError(
            f"A function's module must be next to its Turtle file, so write the draft in {module_folder}/."
        )
    signature = signature_of(function, reference)
    docstring = inspect.getdoc(function) or ""
    facts: dict[str, str | bool] = {
        "rdfs:comment": docstring.partition("\n")[0],
        "mlv:nativeCode": reference,
        "fk:oneToMany": bool(signature.inputs) and inspect.isgeneratorfunction(function),
    }
    turtle.add(name["function"], facts, signature.inputs, signature.options, signature.outputs)
