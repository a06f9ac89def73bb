"""Finding a PE's function, here or on a worker that has none of the user's files."""

import hashlib
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from flowkb.kb.errors import FlowkbError, InputError, did_you_mean, near_spellings

#: The digest of the sources that each folder's modules were imported from.
_IMPORTED: dict[str, str] = {}
_UNPACKED: dict[str, Any] = {}


@dataclass(frozen=True)
class Code:
    """A function by name, with the user's modules around it. It can be sent to another process."""

    name: str
    folder: str | None
    sources: dict[str, bytes]

    def function(self) -> Callable[..., Any]:
        module_name, _, path = self.name.partition(":")
        try:
            if self.folder:
                self._prepare(self.folder)
            module: Any = import_module(module_name)
            found: Any = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), module)
        except FlowkbError:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
                cause = f"there is no module {module_name}, beside its Turtle file or on the import path."
                raise InputError(f"The code {self.name} cannot be found: {cause}") from None
            raise InputError(f"The code {self.name} cannot be imported: {cause_of(error)}") from error
        if not callable(found):
            hint = did_you_mean(near_spellings(path, dir(module)))
            raise InputError(f"The code {self.name} cannot be found: {module_name} has no function {path}.{hint}")
        return found  # type: ignore[no-any-return]

    def _prepare(self, folder: str) -> None:
        """Put the modules first on the path, and forget any of their names that came from elsewhere or have changed."""
        digest = hashlib.sha256(repr(sorted(self.sources.items())).encode()).hexdigest()
        if not all(_holds(Path(folder, name), source) for name, source in self.sources.items()):
            folder = self._unpacked(digest)
        tops = {Path(name).parts[0].removesuffix(".py") for name in self.sources}
        for name, module in list(sys.modules.items()):
            file = name.partition(".")[0] in tops and getattr(module, "__file__", None)
            home = file and next((each for each in _IMPORTED if file.startswith(f"{each}/")), None)
            if home and (home != folder or _IMPORTED[home] != digest):
                del sys.modules[name]
        _IMPORTED[folder] = digest
        sys.path[:] = [folder, *(each for each in sys.path if each != folder)]
        invalidate_caches()

    def _unpacked(self, digest: str) -> str:
        if digest not in _UNPACKED:
            _UNPACKED[digest] = tempfile.TemporaryDirectory(prefix="flowkb-")
            for name, source in self.sources.items():
                path = Path(_UNPACKED[digest].name, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(source)
        return str(_UNPACKED[digest].name)


def find_code(name: str, folder: str | None) -> Code:
    """The module is looked for in the folder, then on the import path. One that is installed is not carried."""
    top = name.partition(":")[0].partition(".")[0]
    for place in [] if top == "flowkb" else [*filter(None, [folder]), *sys.path]:
        spec = PathFinder.find_spec(top, [place or "."])
        if spec and (spec.origin or any(Path(place, top).glob("**/*.py"))):
            home = Path(place).resolve()
            is_installed = {"site-packages", "dist-packages"} & set(home.parts) or home.is_relative_to(
                sysconfig.get_path("stdlib")
            )
            return (
                Code(name, None, {}) if is_installed and place != folder else Code(name, str(home), _sources(home, top))
            )
    return Code(name, None, {})


def cause_of(error: BaseException) -> str:
    """The error, and the last line that it passed through outside flowkb and the libraries."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [each for each in frames if any(each.filename.startswith(f"{folder}/") for folder in _IMPORTED)]
    own = [each for each in own if "site-packages" not in each.filename]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}".rstrip(": ") + where


def _sources(folder: Path, top: str) -> dict[str, bytes]:
    """The modules and packages in the folder, any of which the function's module may import."""
    packages = [each for each in folder.iterdir() if each.name == top or _holds(each / "__init__.py", None)]
    files = [*folder.glob("*.py"), *(file for package in packages for file in package.glob("**/*.py"))]
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files if _holds(file, None)}


def _holds(path: Path, content: bytes | None) -> bool:
    """Whether the file can be read, and has this content if any is given."""
    try:
        return content in (path.read_bytes(), None)
    except OSError:
        return False
