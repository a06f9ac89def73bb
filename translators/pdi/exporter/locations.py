"""Where a transformation finds its files and databases: paths, connections, and the parameters in them."""

import re
from urllib.parse import unquote, urlsplit

from flowkb.kb.catalogue.values import VARIABLE
from flowkb.kb.errors import InputError
from flowkb.kb.xlm.conventions import SQLITE
from flowkb.translators.context import Context
from flowkb.translators.pdi.elements import Settings
from flowkb.translators.pdi.secrets import variable_for
from flowkb.translators.pdi.variables import literally

#: PDI's variable for the folder of the file that it runs.
OWN_FOLDER = "${Internal.Entry.Current.Directory}"
_ABSOLUTE_PATH = re.compile(r"[/~]|\w+:")


class StoreLocations:
    """It gathers the parameters and the connections that the steps need."""

    def __init__(self, context: Context) -> None:
        self._context = context
        #: The default of each parameter.
        self.parameters: dict[str, str] = {}
        #: The <connection> for each URL.
        self.connections: dict[str, Settings] = {}

    def with_parameters(self, text: str) -> str:
        """The text with its variables as PDI has them. `${N:-5}` becomes `${N}`, and N gets the default 5."""
        literally(VARIABLE.sub("", text))
        return VARIABLE.sub(self._parameter, text)

    def path(self, path: str) -> str:
        """A path for PDI. A relative one starts from the transformation's folder."""
        if "\\" in path:
            raise InputError("PDI treats the backslash in its path as a slash.")
        written = self.with_parameters(path)
        start = written
        if variable := VARIABLE.match(written):
            # A variable with no default is taken to be absolute.
            start = self.parameters.get(variable[1], "/")
            if start.startswith(OWN_FOLDER):
                return written
        return written if _ABSOLUTE_PATH.match(start) else f"{OWN_FOLDER}/{written}"

    def connection(self, url: str) -> str:
        """The name of the connection to a database."""
        if url not in self.connections:
            name = f"database {len(self.connections) + 1}" if self.connections else "database"
            self.connections[url] = {"name": name, "access": "Native", **self._database(name, url)}
        return str(self.connections[url]["name"])

    def _parameter(self, variable: re.Match[str]) -> str:
        name, default = variable.group(1, 2)
        if default is not None:
            is_relative_path = variable.start() == 0 and default.startswith(".")
            self.parameters[name] = self.path(default) if is_relative_path else default
        return self._context.given.get(name, "${" + name + "}")

    def _database(self, name: str, url: str) -> Settings:
        if re.match(r"postgres\w*(\+\w+)?://", url):
            return self._postgresql(name, url)
        if VARIABLE.fullmatch(url) or not url:
            self._context.note(
                f"The flow does not say what its database is, so fill in the connection {name!r} in PDI."
            )
            return {"type": "GENERIC"}
        file = url.removeprefix(SQLITE)
        if "://" in file or "=" in url:
            raise InputError("its connection is neither a PostgreSQL URL nor a SQLite file.")
        return {"type": "SQLITE", "database": self.path(file), "port": -1}

    def _postgresql(self, name: str, url: str) -> Settings:
        """A connection to PostgreSQL. A password that is no variable is left out, and a variable stands for it."""
        parts = urlsplit(self.with_parameters(url))
        address = parts.netloc.rpartition("@")[2]
        server, _, port = address.partition(":")
        password = parts.password
        if password and not VARIABLE.fullmatch(password):
            password = variable_for(name, "password")
        return {
            "type": "POSTGRESQL",
            "server": server,
            "port": port or 5432,
            "database": parts.path[1:],
            "username": unquote(parts.username or ""),
            "password": password,
        }
