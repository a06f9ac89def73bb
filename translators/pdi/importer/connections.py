"""The database that a step names. Kettle describes it in the same file, and Hop in its project's `metadata/rdbms`."""

import json
from pathlib import Path

from flowkb.kb.errors import InputError
from flowkb.kb.xlm.conventions import SQLITE
from flowkb.translators.pdi.elements import PdiElement, built
from flowkb.translators.pdi.importer.step import PdiStep
from flowkb.translators.pdi.secrets import scrub, variable_for
from flowkb.translators.pdi.variables import PdiVariables

#: sqlglot's dialect for each type of connection that it has one for. Any other is read as PostgreSQL.
_DIALECTS = {
    "MYSQL": "mysql",
    "MARIADB": "mysql",
    "ORACLE": "oracle",
    "MSSQL": "tsql",
    "MSSQLNATIVE": "tsql",
    "SQLITE": "sqlite",
    "REDSHIFT": "redshift",
    "HIVE2": "hive",
    "DUCKDB": "duckdb",
}
#: Hop's name for each of Kettle's settings that says where a database is.
_HOP_SETTINGS = {
    "server": "hostname",
    "port": "port",
    "database": "databaseName",
    "username": "username",
    "password": "password",
}
_LARGEST_DESCRIPTION = 1_000_000


def dialect_of(step: PdiStep) -> str:
    """sqlglot's name for the SQL of the step's database."""
    connection = _connection(step)
    database_type = connection.text("type").upper() if connection else ""
    return _DIALECTS.get(database_type, "postgres")


def url_of(step: PdiStep) -> str:
    """The URL of the step's database. It is a variable if flowkb cannot reach that, or nothing describes it."""
    if connection := _connection(step):
        database_type = connection.text("type").upper()
        if database_type == "SQLITE" and connection.text("database"):
            return SQLITE + step.variables.path(connection.text("database"))
        if database_type == "POSTGRESQL" and connection.text("server"):
            return _postgresql_url(connection, step.variables)
    name = step.text("connection")
    variable = variable_for(name or "database", "URL")
    step.context.note(f"A run takes the database {name!r} from {variable}: sqlite:///FILE or postgresql://...")
    return variable


def _connection(step: PdiStep) -> PdiElement | None:
    for connection in step.transformation.root.all("connection"):
        if connection.text("name") == step.text("connection"):
            return connection
    return _hop_connection(step)


def _hop_connection(step: PdiStep) -> PdiElement | None:
    """The project's description of the step's database, in Kettle's form and without its password."""
    project = step.transformation.hop_project
    name = step.variables.filled(step.text("connection"))
    if project is None or Path(name).name != name:
        return None
    file = project / "metadata" / "rdbms" / f"{name}.json"
    try:
        if not file.is_file():
            return None
        with file.open("rb") as opened:
            ((plugin, described),) = json.loads(opened.read(_LARGEST_DESCRIPTION))["rdbms"].items()
        settings = {"name": name, "type": str(described.get("pluginId") or plugin)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"its connection's file, metadata/rdbms/{file.name}, is not one that Hop writes.") from None
    # A URL that is written by hand overrides the other settings.
    if not described.get("manualUrl"):
        for setting, hop_setting in _HOP_SETTINGS.items():
            settings[setting] = str(described.get(hop_setting) or "")

    connection = PdiElement(built("connection", settings)[0])
    for variable in scrub(connection):
        step.context.note(f"No password is kept. A run reads {variable} from the environment.")
    return connection


def _postgresql_url(connection: PdiElement, variables: PdiVariables) -> str:
    def setting(name: str) -> str:
        return variables.deferred(connection.text(name).strip())

    login = setting("username")
    password = variables.deferred(connection.text("password").strip().removeprefix("Encrypted").strip())
    if login and password:
        login += f":{password}"
    address = setting("server")
    if port := setting("port"):
        address += f":{port}"
    if login:
        address = f"{login}@{address}"
    return f"postgresql://{address}/{setting('database')}"
