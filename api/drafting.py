"""A first description of a data file or a function."""

import inspect
import os
import re
from pathlib import Path

from flowkb.api.arguments import File
from flowkb.api.store import Store, current_snapshot
from flowkb.engines.draft.data import columns_of
from flowkb.engines.draft.functions import signature_of
from flowkb.engines.draft.turtle import Draft
from flowkb.engines.runtime.code import find_code
from flowkb.kb.errors import InputError, RunError


def draft(store: Store, subject: File, *, folder: File = ".") -> str:
    """Turtle for a data file, or for an annotated function given as `module:function` or `file.py:function`.

    Each column or parameter gets the known type that has its name, or else a new one. Paths start from
    `folder`, where the Turtle is to be kept. A function's module is imported.
    """
    given, catalogue = os.fspath(subject), current_snapshot(store).catalogue
    code = None if Path(given).exists() else re.fullmatch(r"(.+?)(\.py)?:([^\W\d][\w.]*)", given)
    if code:
        home, module = (Path(code[1]).parent, Path(code[1]).name) if code[2] or "/" in code[1] else (Path(), code[1])
        name = f"{module}:{code[3]}"
        function = find_code(name, str(home.resolve())).function()
        if home.resolve() != Path(folder).resolve() and (home / f"{module}.py").exists():
            raise InputError(f"A function is looked for beside its Turtle file, so write that in {home}/.")
        facts = {"rdfs:comment": (inspect.getdoc(function) or "").partition("\n")[0], "mlv:nativeCode": name}
        return Draft(code[3], catalogue, Path(folder)).text(facts, *signature_of(function, name))
    if given.endswith(".py"):
        raise InputError(f"Name the function in it, as {given}:FUNCTION.")
    try:
        columns = columns_of(given)
    except RunError as error:
        raise InputError(error.message) from None
    if not columns or len({each.label for each in columns}) < len(columns):
        raise InputError("it needs a header that gives each column a name of its own.", given)
    file = given if "://" in given else Path(os.path.relpath(given, folder)).as_posix()
    stem = Path(given).parent.name if "*" in Path(given).name else Path(given).name.partition(".")[0]
    return Draft(stem, catalogue, Path(folder)).text({"fk:file": file}, (), (), columns)
