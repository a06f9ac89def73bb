"""The forms in which the public functions take files and names."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from flowkb.kb.errors import InputError

File: TypeAlias = str | os.PathLike[str]
#: One file, or several.
Files: TypeAlias = File | Iterable[File]
#: Names, each of which may be several with commas between them. None is no names.
NameList: TypeAlias = str | Iterable[str] | None
# What Python makes of bytes on a command line that are not in its encoding.
_UNDECODED = re.compile("[\ud800-\udfff]")


def as_list(names: NameList) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def paths(files: Files | None) -> list[Path]:
    return [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files or ())]


def as_texts(options: Mapping[str, object] | None) -> dict[str, str]:
    texts = {key: str(each).lower() if isinstance(each, bool) else str(each) for key, each in (options or {}).items()}
    for key, text in texts.items():
        if _UNDECODED.search(key + text):
            raise InputError(f"The value of {key!a} has bytes that are not UTF-8 text: {text!a}.")
    return texts
