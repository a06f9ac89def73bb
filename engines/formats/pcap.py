"""Packet captures: a row for each IPv4 or IPv6 packet.

dpkt makes an object of each header, at 50,000 packets a second. The few fields here lie at fixed places,
so numpy picks them from a block of packets at once. dpkt reads the blocks of pcapng.
"""

import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowkb.engines.formats.files import as_python_file, files_at, opened
from flowkb.engines.formats.fitting import fitted
from flowkb.engines.formats.names import places_of
from flowkb.engines.runtime.extras import needed
from flowkb.kb.errors import RunError

COLUMNS = ("captured", "source", "destination", "protocol", "bytes")

_BLOCK = 1 << 23
_LONGEST_PACKET = 1 << 26
#: The byte order, and the parts of a microsecond that a timestamp counts in.
_MAGIC = {
    b"\xd4\xc3\xb2\xa1": ("<", 1),
    b"\xa1\xb2\xc3\xd4": (">", 1),
    b"\x4d\x3c\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\x3c\x4d": (">", 1000),
}
_NEXT_GENERATION = b"\x0a\x0d\x0d\x0a"
#: For each link type, the place of its EtherType if it has one, and its header's length.
_LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20), 0: (None, 4), 108: (None, 4)} | dict.fromkeys(
    (12, 14, 101, 228, 229), (None, 0)
)
_VLANS, _IP = (0x8100, 0x88A8), (0x0800, 0x86DD)
_OCTETS = pa.array([str(number) for number in range(256)])
# Fields are picked before it is known which packets are long enough to have them.
_SLACK = bytes(128)


def read(path: str, schema: Any, _settings: Mapping[str, str]) -> Iterator[Any]:
    names = [COLUMNS[place] for place in places_of(schema.names, COLUMNS, path)]
    return fitted(([getattr(packets, name) for name in names] for packets in blocks(path)), schema, path)


def check(path: str) -> None:
    """Raise InputError if a local file that is there already needs the extra, and that is missing."""
    with suppress(RunError, OSError):
        for file in () if "://" in path or find_spec("dpkt") else files_at(path, ""):
            with opened(file.path) as stream:
                if stream.read(4) == _NEXT_GENERATION:
                    needed("dpkt", "Reading pcapng")


def blocks(path: str) -> "Iterator[Packets]":
    with opened(path) as file:
        stream = as_python_file(file)
        magic = stream.peek(4)[:4]
        if magic in _MAGIC:
            yield from _classic(stream, path, *_MAGIC[magic])
        elif magic == _NEXT_GENERATION:
            yield from _next_generation(stream, path)
        else:
            raise RunError(f"{path} is not a packet capture, in pcap or pcapng.")


class Packets:
    """The IP packets among some frames. Each column is worked out only if it is asked for."""

    def __init__(self, data: Any, starts: Any, lengths: Any, times: Any, link: int, path: str) -> None:
        if link not in _LINKS:
            raise RunError(f"{path} has the link type {link}. Ethernet, Linux cooked, loopback and raw IP are read.")
        self._data = data
        type_at, size = _LINKS[link]
        header, is_ip = starts + size, np.ones(len(starts), bool)
        if type_at is not None:
            kinds = self._number(starts + type_at)
            for _ in range(2):
                if (tagged := (kinds == _VLANS[0]) | (kinds == _VLANS[1])).any():
                    kinds, header = np.where(tagged, self._number(header + 2), kinds), header + 4 * tagged
            is_ip = (kinds == _IP[0]) | (kinds == _IP[1])
        version, room = data[header] >> 4, starts + lengths - header
        self._kept = is_ip & (((version == 4) & (room >= 20)) | ((version == 6) & (room >= 40)))
        self._header, self._is_six, self._times = header[self._kept], version[self._kept] == 6, times

    @cached_property
    def captured(self) -> Any:
        return pa.array(self._times()[self._kept], pa.timestamp("us", "UTC"))

    @cached_property
    def source(self) -> Any:
        return self._addresses(12, 8)

    @cached_property
    def destination(self) -> Any:
        return self._addresses(16, 24)

    @cached_property
    def protocol(self) -> Any:
        return pa.array(self._data[self._header + np.where(self._is_six, 6, 9)].astype(np.int64))

    @cached_property
    def bytes(self) -> Any:
        """The length of the IP packet, however much of it was captured."""
        return pa.array(np.where(self._is_six, self._number(self._header + 4) + 40, self._number(self._header + 2)))

    def _number(self, places: Any) -> Any:
        return np.ndarray(len(self._data) - 1, ">u2", self._data, strides=(1,))[places].astype(np.int64)

    def _addresses(self, in_four: int, in_six: int) -> Any:
        numbers = np.ndarray(len(self._data) - 3, "<u4", self._data, strides=(1,))[self._header + in_four]
        distinct = pa.array(numbers).dictionary_encode()
        octets = distinct.dictionary.to_numpy().view(np.uint8).reshape(-1, 4).T
        texts = pc.binary_join_element_wise(*map(_OCTETS.take, octets), ".").take(distinct.indices)
        if not self._is_six.any():
            return texts
        sixes = [
            socket.inet_ntop(socket.AF_INET6, self._data[at : at + 16]) for at in self._header[self._is_six] + in_six
        ]
        return pc.replace_with_mask(texts, pa.array(self._is_six), pa.array(sixes))


def _classic(stream: Any, path: str, order: str, parts: int) -> Iterator[Packets]:
    header, length_at = stream.read(24), struct.Struct(f"{order}8xI").unpack_from
    if len(header) < 24:
        raise RunError(f"{path} is cut off in its header.")
    link, rest, number = struct.unpack(f"{order}I", header[20:])[0] & 0xFFFF, b"", 0
    while more := stream.read(_BLOCK):
        block, at, found = b"".join((rest, more, _SLACK)), 0, []
        end = len(block) - len(_SLACK)
        while (following := at + 16 + length_at(block, at)[0]) <= end:
            found.append(at)
            at = following
        number, rest = number + len(found), block[at:end]
        if len(rest) > _LONGEST_PACKET:
            break
        data, starts = np.frombuffer(block, np.uint8), np.array(found, np.int64)

        def times(data: Any = data, starts: Any = starts) -> Any:
            fields = data[starts[:, None] + np.arange(8)].view(f"{order}u4").astype(np.int64)
            return fields[:, 0] * 1_000_000 + fields[:, 1] // parts

        yield Packets(data, starts + 16, np.diff(starts, append=at) - 16, times, link, path)
    if rest:
        raise RunError(f"{path}, packet {number + 1}: the capture is cut off or damaged here.")


def _next_generation(stream: Any, path: str) -> Iterator[Packets]:
    dpkt = needed("dpkt", "Reading pcapng")
    try:
        reader = dpkt.pcapng.Reader(stream)
        frames = iter(reader)
        while chunk := list(islice(frames, 65_536)):
            heads = [frame[:96] for _, frame in chunk]
            lengths = np.array([len(head) for head in heads], np.int64)
            times = np.array([round(moment * 1_000_000) for moment, _ in chunk], np.int64)
            data = np.frombuffer(b"".join(heads) + _SLACK, np.uint8)
            yield Packets(data, lengths.cumsum() - lengths, lengths, times.view, reader.datalink(), path)
    except (dpkt.Error, OverflowError, ValueError, struct.error) as error:
        raise RunError(f"{path} is cut off or damaged: {error}") from None
