"""The catalogue as one file, so that planning never opens the graph: four bytes of CRC-32, then a pickle.

A large index in which a command looks up only a few names is stored in *shards*. Each is a pickle of its own, of the
entries whose keys have one hash, and is unpickled when one of those is first asked for.
"""

import io
import pickle
import zlib
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import Any, TypeVar

from flowkb.kb.catalogue import model, types
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.collector import collector_paused
from flowkb.kb.dictionary import model as dictionary
from flowkb.kb.prefixes import Prefixes

#: An index with no more entries than this is stored whole.
_FEW_ENTRIES = 1000
_ENTRIES_IN_A_SHARD = 16

Value = TypeVar("Value")


class _ShardedIndex(Mapping[str, Value]):
    """An index that is unpickled a shard at a time. `keys` is the pickle of all its keys, in order."""

    def __init__(self, shards: list[bytes], keys: bytes) -> None:
        self._shards = shards
        self._keys = keys
        self._loaded: dict[int, dict[str, Value]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _ShardedIndex, (self._shards, self._keys)

    def __getitem__(self, key: str) -> Value:
        number = _shard_of(key, len(self._shards))
        if number not in self._loaded:
            self._loaded[number] = _unpickled(self._shards[number])
        return self._loaded[number][key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)

    def items(self) -> ItemsView[str, Value]:
        return self._whole.items()

    def values(self) -> ValuesView[Value]:
        return self._whole.values()

    @cached_property
    def _whole(self) -> dict[str, Value]:
        entries: dict[str, Any] = dict.fromkeys(_unpickled(self._keys))
        for shard in self._shards:
            entries.update(_unpickled(shard))
        return entries


_RECORDS = {
    (record.__module__, record.__name__): record
    for record in (
        *(model.Catalogue, model.Metric, model.SeriesSettings, model.SourceSummary, model.Term, model.TypeTraits),
        *(model.PE, model.Option, model.Parameter, model.Port, model.Links, model.OutputIndex),
        *(types.Applied, types.Variable, Prefixes, _ShardedIndex),
        *(dictionary.Contents, dictionary.Engine, dictionary.Entry, dictionary.Mapping, dictionary.Named),
    )
}


class _RecordsOnly(pickle.Unpickler):
    """A store may come from someone else, so its cache can name our records and nothing that runs."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _RECORDS:
            raise pickle.UnpicklingError(f"{module}.{name} is not part of a catalogue")
        return _RECORDS[module, name]


def encode_catalogue(catalogue: Catalogue) -> bytes:
    # A search reads much of `pes` and `above`, which is quicker if they are whole.
    outputs = catalogue.outputs
    stored = catalogue._replace(
        terms=_sharded(catalogue.terms),
        spellings=_sharded(catalogue.spellings),
        data_types=_sharded(catalogue.data_types),
        outputs=outputs._replace(
            givers=_sharded(outputs.givers), holders=_sharded(outputs.holders), labelled=_sharded(outputs.labelled)
        ),
    )
    body = pickle.dumps(stored, protocol=5)
    return zlib.crc32(body).to_bytes(4) + body


def decode_catalogue(content: bytes) -> Catalogue | None:
    """The catalogue, or None if the content is damaged."""
    body = content[4:]
    if zlib.crc32(body).to_bytes(4) != content[:4]:
        return None
    try:
        with collector_paused():
            catalogue = _unpickled(body)
    except (pickle.UnpicklingError, EOFError, TypeError):
        return None
    return catalogue if isinstance(catalogue, Catalogue) else None


def _unpickled(content: bytes) -> Any:
    return _RecordsOnly(io.BytesIO(content)).load()


def _sharded(index: Mapping[str, Value]) -> Mapping[str, Value]:
    if len(index) <= _FEW_ENTRIES:
        return index
    shards: list[dict[str, Value]] = [{} for _ in range(len(index) // _ENTRIES_IN_A_SHARD)]
    for key, value in index.items():
        shards[_shard_of(key, len(shards))][key] = value
    return _ShardedIndex([pickle.dumps(shard, protocol=5) for shard in shards], pickle.dumps(list(index), protocol=5))


def _shard_of(key: str, shards: int) -> int:
    # Python's own hash of a text differs from one process to the next.
    return zlib.crc32(str(key).encode(errors="surrogatepass")) % shards
