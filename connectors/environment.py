"""Where a program runs: the folder that its paths start from, and the variables that it reads."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from flowkb.connectors.arrow_types import arrow_type
from flowkb.connectors.python_values import array_of
from flowkb.connectors.text_values import MisfitError, from_text
from flowkb.kb.catalogue.values import VARIABLE, is_plain_text
from flowkb.kb.errors import InputError
from flowkb.kb.passwords import keys_in_query, passwords_in
from flowkb.kb.xlm.connections import database_file, with_absolute_file
from flowkb.kb.xlm.conventions import SQLITE
from flowkb.relational.declarations import INPUT_PATH, OUTPUT_PATH, Values

#: A secret that is this short could be part of any word, so it is hidden only where it stands alone.
_SHORT_SECRET = 5
#: A message may cut a long value short. Its starts of these lengths are hidden too.
_CUT_LENGTHS = range(20, 80)


class Environment:
    """It turns the text of a setting into its value, and remembers what no message may then show."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: What to write in place of each value that was read: `${NAME}` for a variable's, and `***` for a password.
        self._secrets: dict[str, str] = {}

    def expand(self, text: str, step: str, name: str = "") -> str:
        """The text of a step's setting, with the value of each environment variable in its place."""
        expanded = VARIABLE.sub(lambda reference: self._variable(reference, step), text)
        if not is_plain_text(expanded):
            raise InputError(f"{step} is given {text!r}, which has a NUL, or a byte that is not UTF-8.")
        for password in [*passwords_in(expanded, name), *keys_in_query(expanded)]:
            self._secrets.setdefault(password, "***")
            self._secrets.setdefault(unquote(password), "***")
        return expanded

    def path(self, text: str, step: str) -> str:
        """An absolute path, or a URL."""
        path = self.expand(text, step).removeprefix("file://")
        if "://" in path:
            return path
        return os.path.normpath(self.folder / os.path.expanduser(path))  # noqa: PTH111

    def connection(self, text: str, step: str) -> str:
        """A server's URL or libpq's `name=value` pairs, or a file's connection with its absolute path."""
        connection = self.expand(text, step)
        if database_file(connection) == ":memory:":
            raise InputError(f"{step} needs a persistent database: name a file, as in {SQLITE}FILE.")
        return with_absolute_file(connection, lambda file: self.path(file, step))

    def values(self, values: Values, step: str) -> dict[str, Any]:
        """The Python value of each of a step's options, by name."""
        return {name: self._value(name, data_type, text, step) for name, (data_type, text) in values.items()}

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets)

    def hidden(self, message: str) -> str:
        """The message, with no value of a variable in it, and paths from the working folder."""
        spellings = self._secret_spellings()
        if spellings:
            longest_first = sorted(spellings, key=len, reverse=True)
            pattern = "|".join(map(_secret_pattern, longest_first))
            message = re.sub(pattern, lambda secret: spellings[secret[0]], message)
        working_folder = Path.cwd()
        if working_folder.name:
            message = message.replace(f"{working_folder}/", "")
        return message

    def _variable(self, reference: re.Match[str], step: str) -> str:
        name, default = reference.group(1, 2)
        if name in os.environ:
            self._secrets[os.environ[name]] = reference[0]
            return os.environ[name]
        if default is None:
            raise InputError(f"{step} needs the environment variable {name}, which is not set.")
        return str(default)

    def _secret_spellings(self) -> dict[str, str]:
        """What to write for each way in which a message may have a secret: as it is, escaped, or cut short."""
        whole = {}
        for secret, replacement in self._secrets.items():
            if secret:
                whole[secret] = replacement
                whole[repr(secret)[1:-1]] = replacement
        cut = {}
        for spelling, replacement in whole.items():
            for length in _CUT_LENGTHS:
                if length < len(spelling):
                    cut[spelling[:length]] = replacement
        return whole | cut

    def _value(self, name: str, data_type: str, text: str, step: str) -> Any:
        if data_type in (INPUT_PATH, OUTPUT_PATH):
            return self.path(text, step)
        expanded = self.expand(text, step, name)
        if data_type == "binary":
            return expanded.encode()
        try:
            return from_text(array_of([expanded]), arrow_type(data_type))[0].as_py()
        except MisfitError as error:
            # The message shows the setting as it was written, and so no value of a variable.
            error.value = text
            raise InputError(f"{step}.{name}: {error.cause}.") from None


def _secret_pattern(secret: str) -> str:
    if len(secret) > _SHORT_SECRET:
        return re.escape(secret)
    return rf"(?<!\w){re.escape(secret)}(?!\w)"
