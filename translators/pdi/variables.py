"""PDI's variables: `${NAME}` and `%%NAME%%` in a step's settings, and `$[0D,0A]` for bytes."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Parameter, Term
from flowkb.relational.expressions.terms import call, text
from flowkb.relational.limits import Budget

_VARIABLE = re.compile(r"\$\{([^{}]+)\}|%%([\w.]+)%%")
_BYTES = re.compile(r"\$\[([0-9A-Fa-f]{2}(?:,[0-9A-Fa-f]{2})*)\]")
_OWN_FOLDER = re.compile(
    r"Internal\.(?:(?:Transformation|Job|Pipeline|Workflow)\.Filename|Entry\.Current)\.(?:Directory|Folder)"
)
_JAVA_PROPERTIES = {"file.separator": "/", "java.io.tmpdir": "${TMPDIR:-/tmp}", "user.home": "${HOME}"}


class NoValueError(Exception):
    """A variable has no value, where one is needed at once. The error's text is the variable's name."""


@dataclass(frozen=True)
class PdiVariables:
    """The values of a file's variables. With `N` having the default 5 and `M` none:

    - `resolved("${N}")` is `5`, and `resolved("${M}")` raises;
    - `term("${N}-${M}")` is the expression that joins `'5-'` and the run's parameter M;
    - `deferred("${N}-${M}")` is `${N:-5}-${M}`.
    """

    #: From --set.
    given: Mapping[str, str]
    #: From the file's own parameters.
    defaults: Mapping[str, str]
    budget: Budget
    #: The file's folder, from that of the flow.
    folder: str = "."
    #: Defaults that are paths from the flow's folder. PDI's own are absolute, so these serve only to find files.
    path_defaults: Mapping[str, str] = field(default_factory=dict)

    def resolved(self, written: str) -> str:
        """The text with each variable filled in now. It raises NoValueError if one has no value yet."""

        def value(variable: re.Match[str]) -> str:
            known = self._known(_name_of(variable))
            if known is None:
                raise NoValueError(_name_of(variable))
            return known

        return _BYTES.sub(_decoded, _VARIABLE.sub(value, written))

    def filled(self, written: str) -> str:
        """The text with each variable filled in that has a value. The others stay as they are written."""

        def value(variable: re.Match[str]) -> str:
            known = self._known(_name_of(variable))
            return variable[0] if known is None else known

        return _VARIABLE.sub(value, written)

    def term(self, written: str) -> Term:
        """The text as an expression, in which a variable with no value is a parameter of the run."""
        joined: Term | None = None
        # A split gives text, then the pattern's two groups, then text again.
        for place, part in enumerate(_VARIABLE.split(self.filled(written))):
            if part:
                piece = Parameter(_identifier(part)) if place % 3 else text(_BYTES.sub(_decoded, part))
                joined = call("||", joined, piece) if joined else piece
        return joined or text("")

    def deferred(self, written: str, within: Collection[str] = ()) -> str:
        """The text for a run to finish: each variable is read from the environment, and may have its default.

        `within` has the variables whose defaults it is part of. One that leads back to itself has no default there.
        """
        return _VARIABLE.sub(lambda variable: self._deferred_variable(variable, within), written)

    def path(self, written: str) -> str:
        """A file's name for a run to finish. A relative one is made to start from the flow's folder."""
        written = written.strip()
        path = self.deferred(written).replace("\\", "/").removeprefix("file://")
        if "://" in path or re.match(r"[A-Za-z]:/", path):
            return path
        if not _VARIABLE.match(written) and not path.startswith("/"):
            path = f"{self.folder}/{path}"
        return path if "${" in path else os.path.normpath(path)

    def _deferred_variable(self, variable: re.Match[str], within: Collection[str]) -> str:
        name = _name_of(variable)
        if _OWN_FOLDER.fullmatch(name):
            return self.folder
        default = "" if name in within else self.defaults.get(name) or self.path_defaults.get(name, "")
        self.budget.spend(len(variable[0]) + len(self.given.get(name) or default))
        if name in self.given or name in _JAVA_PROPERTIES or _VARIABLE.search(default):
            return self.given.get(name) or _JAVA_PROPERTIES.get(name) or self.deferred(default, {*within, name})
        if default and "{" not in default and "}" not in default:
            return "${" + _identifier(name) + ":-" + default + "}"
        return "${" + _identifier(name) + "}"

    def _known(self, name: str) -> str | None:
        known = self.given.get(name, self.defaults.get(name) or None)
        self.budget.spend(len(known or ""))
        return known


def has_variable(setting: str) -> bool:
    return bool(_VARIABLE.search(setting))


def literally(setting: str) -> str:
    """Text for a setting in which PDI fills in variables. It raises InputError if PDI would find one."""
    if found := _VARIABLE.search(setting) or _BYTES.search(setting):
        raise InputError(f"PDI takes {found[0]} in {setting!r} for a variable.")
    return setting


def escaped_variables(java: str) -> str:
    """A pattern or a replacement of Java's that means the same, and in which PDI finds no variable."""
    return re.sub(r"(?<=\$)[{\[]|(?<=%)%", r"\\\g<0>", java)


def _name_of(variable: re.Match[str]) -> str:
    return variable[1] or variable[2]


def _decoded(hexadecimal: re.Match[str]) -> str:
    return bytes.fromhex(hexadecimal[1].replace(",", "")).decode("latin-1")


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)
