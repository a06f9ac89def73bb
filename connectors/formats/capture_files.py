"""The frames in a pcap or pcapng file, some megabytes at a time.

A *frame* is what an interface sent or received, from the header of its link layer on. A pcapng file is a row of
*blocks*. They are grouped in *sections*, each with its own byte order and interfaces, and each interface has its
own link type and clock. dpkt's reader knows only the first interface and no Simple Packet Block, so it is not used.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from flowkb.connectors.file_kinds import TELLING_BYTES, wrong_kind
from flowkb.connectors.files import as_python_file, opened
from flowkb.kb.errors import RunError

_CHUNK = 1 << 23
_LONGEST_RECORD = 1 << 26
# Fields are picked before it is known which frames are long enough to have them.
_SLACK = bytes(128)
_TIMESTAMP = pa.timestamp("us", "UTC")
_MICROSECONDS = 1_000_000
#: The start of the year 1 and the end of 9999, counted from 1970.
_FIRST_MICROSECOND, _LAST_MICROSECOND = -62_135_596_800_000_000, 253_402_300_799_999_999

#: By the first bytes of a pcap file: its byte order, and the ticks of its clock in a microsecond.
_PCAP_MAGIC = {
    b"\xd4\xc3\xb2\xa1": ("<", 1),
    b"\xa1\xb2\xc3\xd4": (">", 1),
    b"\x4d\x3c\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\x3c\x4d": (">", 1000),
}
_PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION_BLOCK, _INTERFACE_BLOCK = 0x0A0D0D0A, 1
_OBSOLETE_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _ENHANCED_PACKET_BLOCK = 2, 3, 6
_PACKET_BLOCKS = frozenset((_OBSOLETE_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _ENHANCED_PACKET_BLOCK))
_END_OF_OPTIONS, _IF_TSRESOL, _IF_TSOFFSET = 0, 9, 14


@dataclass(frozen=True)
class CapturedFrames:
    """Frames that lie in one run of bytes. Each array has an item for each frame."""

    path: str
    #: How many frames of the file come before these.
    earlier: int
    data: bytes
    starts: Any
    #: Where the captured bytes end, which may be before the frame did.
    ends: Any
    link_types: Any
    #: These two are worked out only if they are asked for.
    times: Callable[[], Any]
    lengths_on_wire: Callable[[], Any]


def frames_in(path: str) -> Iterator[CapturedFrames]:
    with opened(path) as file:
        stream = as_python_file(file)
        magic = stream.peek(4)[:4]
        if magic in _PCAP_MAGIC:
            yield from _pcap_frames(stream, path, *_PCAP_MAGIC[magic])
        elif magic == _PCAPNG_MAGIC:
            yield from _PcapngReader(path).frames(stream)
        else:
            fault = wrong_kind(path, stream.read(TELLING_BYTES), "a packet capture")
            advice = "If Wireshark opens it, save it from there as pcapng."
            raise RunError(fault or f"{path} is not a packet capture, in pcap or pcapng. {advice}")


def numbers_at(data: bytes, places: Any, form: str) -> Any:
    """The number at each of these places. The form is numpy's, such as `>u2`."""
    count = len(data) - np.dtype(form).itemsize + 1
    return np.ndarray(count, form, data, strides=(1,))[places].astype(np.int64)


def _pcap_frames(stream: Any, path: str, order: str, ticks_per_microsecond: int) -> Iterator[CapturedFrames]:
    """Each record is four numbers (seconds, ticks, captured length, length on the wire) and a frame."""
    header = stream.read(24)
    if len(header) < 24:
        raise RunError(f"{path} is cut off in its header.")
    link_type = struct.unpack(f"{order}I", header[20:])[0] & 0xFFFF
    length_at = struct.Struct(f"{order}8xI").unpack_from
    rest, earlier = b"", 0
    while len(rest) <= _LONGEST_RECORD and (more := stream.read(_CHUNK)):
        data = b"".join((rest, more, _SLACK))
        at, end = 0, len(data) - len(_SLACK)
        found = []
        while (following := at + 16 + length_at(data, at)[0]) <= end:
            found.append(at)
            at = following
        if found:
            records = np.array(found, np.int64)
            yield CapturedFrames(
                path,
                earlier,
                data,
                starts=records + 16,
                ends=np.append(records[1:], at),
                link_types=np.full(len(records), link_type),
                times=partial(_pcap_times, data, records, order, ticks_per_microsecond),
                lengths_on_wire=partial(numbers_at, data, records + 12, f"{order}u4"),
            )
        rest, earlier = data[at:end], earlier + len(found)
    if rest:
        raise RunError(f"{path}, packet {earlier + 1}: the capture is cut off or damaged here.")


def _pcap_times(data: bytes, records: Any, order: str, ticks_per_microsecond: int) -> Any:
    seconds = numbers_at(data, records, f"{order}u4")
    ticks = numbers_at(data, records + 4, f"{order}u4")
    return pa.array(seconds * _MICROSECONDS + ticks // ticks_per_microsecond, _TIMESTAMP)


@dataclass
class _Interface:
    link_type: int
    #: The most bytes of a frame that were captured, or 0 for no limit.
    snap_length: int
    ticks_per_second: int = _MICROSECONDS
    offset_in_seconds: int = 0


@dataclass
class _Section:
    order: str
    interfaces: list[_Interface] = field(default_factory=list)


class _PcapngReader:
    """Each block is its type, its length, a body and its length again."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._section = _Section("<")
        self._earlier = 0

    def frames(self, stream: Any) -> Iterator[CapturedFrames]:
        rest = b""
        while len(rest) <= _LONGEST_RECORD and (more := stream.read(_CHUNK)):
            data = b"".join((rest, more, _SLACK))
            at, end = 0, len(data) - len(_SLACK)
            while at + 12 <= end:
                if data.startswith(_PCAPNG_MAGIC, at):
                    self._start_section(data, at)
                blocks, following = self._packet_blocks(data, at, end)
                if blocks:
                    yield self._frames_of(data, np.array(blocks, np.int64))
                    self._earlier += len(blocks)
                if following == at:
                    break
                at = following
            rest = data[at:end]
        if rest:
            raise self._damage(0, "a block is incomplete")

    def _start_section(self, data: bytes, at: int) -> None:
        order = _BYTE_ORDERS.get(data[at + 8 : at + 12])
        if order is None:
            raise self._damage(0, "a section has no byte order")
        self._section = _Section(order)

    def _packet_blocks(self, data: bytes, start: int, end: int) -> tuple[list[int], int]:
        """The places of the packet blocks before the next section or partial block, and the place of that."""
        head_at = struct.Struct(f"{self._section.order}II").unpack_from
        blocks: list[int] = []
        at = start
        while at + 12 <= end:
            kind, length = head_at(data, at)
            if at + length > end or (kind == _SECTION_BLOCK and at != start):
                break
            if length < 12:
                raise self._damage(len(blocks), "a block is too short")
            if kind in _PACKET_BLOCKS:
                blocks.append(at)
            elif data[at + 4 : at + 8] != data[at + length - 4 : at + length]:
                raise self._damage(len(blocks), "the two lengths of a block differ")
            elif kind == _INTERFACE_BLOCK:
                try:
                    self._section.interfaces.append(_interface(data[at + 8 : at + length - 4], self._section.order))
                except struct.error:
                    raise self._damage(len(blocks), "the description of an interface is incomplete") from None
            at += length
        return blocks, at

    def _frames_of(self, data: bytes, blocks: Any) -> CapturedFrames:
        """A simple block has only the length on the wire. The others have an interface, a time and both lengths."""
        order, interfaces = self._section.order, self._section.interfaces

        def word(offset: Any) -> Any:
            return numbers_at(data, blocks + offset, f"{order}u4")

        kinds, block_lengths = word(0), word(4)
        self._refuse(word(block_lengths - 4) != block_lengths, "the two lengths of a block differ")
        is_simple = kinds == _SIMPLE_PACKET_BLOCK

        interface_ids = np.where(kinds == _OBSOLETE_PACKET_BLOCK, numbers_at(data, blocks + 8, f"{order}u2"), word(8))
        interface_ids[is_simple] = 0
        self._refuse(interface_ids >= len(interfaces), "its interface is not described")

        lengths_on_wire = np.where(is_simple, word(8), word(24))
        captured = np.where(is_simple, lengths_on_wire, word(20))
        if interfaces[0].snap_length:
            captured[is_simple] = np.minimum(captured[is_simple], interfaces[0].snap_length)
        starts = blocks + np.where(is_simple, 12, 28)
        self._refuse(starts + captured > blocks + block_lengths - 4, "it is longer than its block")

        ticks = word(12).astype(np.uint64) << 32 | word(16).astype(np.uint64)
        microseconds = self._microseconds(ticks, interface_ids, ~is_simple)
        return CapturedFrames(
            self._path,
            self._earlier,
            data,
            starts=starts,
            ends=starts + captured,
            link_types=np.array([interface.link_type for interface in interfaces])[interface_ids],
            times=partial(pa.array, microseconds, _TIMESTAMP, mask=is_simple),
            lengths_on_wire=lambda: lengths_on_wire,
        )

    def _microseconds(self, ticks: Any, interface_ids: Any, has_time: Any) -> Any:
        """Each frame's time since 1970, by the clock of its own interface."""
        microseconds = np.zeros(len(ticks), np.int64)
        for interface_id in np.unique(interface_ids[has_time]):
            interface = self._section.interfaces[interface_id]
            is_own = has_time & (interface_ids == interface_id)
            # Python's integers, since a fine clock or a large offset would overflow 64 bits.
            since_offset = ticks[is_own].astype(object) * _MICROSECONDS // interface.ticks_per_second
            since_1970 = since_offset + interface.offset_in_seconds * _MICROSECONDS
            is_outside = np.zeros(len(ticks), bool)
            is_outside[is_own] = (since_1970 < _FIRST_MICROSECOND) | (since_1970 > _LAST_MICROSECOND)
            self._refuse(is_outside, "its time is not in the years 1 to 9999")
            microseconds[is_own] = since_1970
        return microseconds

    def _refuse(self, is_damaged: Any, cause: str) -> None:
        if is_damaged.any():
            raise self._damage(int(is_damaged.argmax()), cause)

    def _damage(self, place: int, cause: str) -> RunError:
        return RunError(f"{self._path} is cut off or damaged at packet {self._earlier + place + 1}: {cause}.")


def _interface(body: bytes, order: str) -> _Interface:
    """What an Interface Description Block says. Each option is a code, a length, and a value padded to four bytes."""
    interface = _Interface(*struct.unpack_from(f"{order}H2xI", body))
    at = 8
    while at < len(body):
        code, length = struct.unpack_from(f"{order}HH", body, at)
        value = body[at + 4 : at + 4 + length]
        if code == _END_OF_OPTIONS:
            break
        if code == _IF_TSRESOL:
            (resolution,) = struct.unpack("B", value)
            base = 2 if resolution & 0x80 else 10
            interface.ticks_per_second = base ** (resolution & 0x7F)
        elif code == _IF_TSOFFSET:
            (interface.offset_in_seconds,) = struct.unpack(f"{order}q", value)
        padding = -length % 4
        at += 4 + length + padding
    return interface
