"""Packet captures, built here byte by byte from the specifications."""

import socket
import struct
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import flowkb
from flowkb.connectors.sources import source

COLUMNS = {"captured": "timestamp", "source": "string", "destination": "string", "protocol": "integer", "bytes": "integer"}  # fmt: skip
SECONDS = 1_700_000_000
AT = datetime.fromtimestamp(SECONDS, UTC)
UDP = struct.pack(">HHHH", 4000, 4001, 8, 0)
FOUR = bytes.fromhex("4500 001c 0000 0000 4011 0000 c0000201 c0000202") + UDP
FOUR_ROW = ("192.0.2.1", "192.0.2.2", 17, 28)


def six(next_header=17, payload=UDP):
    addresses = socket.inet_pton(socket.AF_INET6, "2001:db8::1") + socket.inet_pton(socket.AF_INET6, "2001:db8::2")
    return struct.pack(">IHBB", 6 << 28, len(payload), next_header, 64) + addresses + payload


SIX, SIX_ROW = six(), ("2001:db8::1", "2001:db8::2", 17, 48)
MACS = "020000000001 020000000002"


def ethernet(headers, packet):
    return bytes.fromhex(MACS + headers) + packet


def pcap(link_type, frames, snap_length=65535):
    records = [struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, snap_length, link_type)]
    for frame in frames:
        captured = frame[:snap_length]
        records.append(struct.pack("<IIII", SECONDS, 0, len(captured), len(frame)) + captured)
    return b"".join(records)


class Blocks:
    """The blocks of pcapng, in one byte order."""

    def __init__(self, order):
        self.order = order

    def block(self, kind, form, *fields, rest=b""):
        body = struct.pack(self.order + form, *fields) + rest + bytes(-len(rest) % 4)
        length = struct.pack(f"{self.order}I", len(body) + 12)
        return struct.pack(f"{self.order}I", kind) + length + body + length

    def section(self):
        return self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)

    def interface(self, link_type, resolution=6, offset=0, snap_length=0):
        options = struct.pack(f"{self.order}HH5s3x HHB3x HHq 4x", 2, 5, b"wlan0", 9, 1, resolution, 14, 8, offset)
        return self.block(1, "HHI", link_type, 0, snap_length, rest=options)

    def enhanced(self, interface, ticks, frame):
        return self.block(6, "5I", interface, *divmod(ticks, 1 << 32), len(frame), len(frame), rest=frame)

    def obsolete(self, interface, ticks, frame):
        return self.block(2, "HH4I", interface, 7, *divmod(ticks, 1 << 32), len(frame), len(frame), rest=frame)

    def simple(self, frame, snap_length=None):
        return self.block(3, "I", len(frame), rest=frame[:snap_length])


def rows_of(capture):
    Path("capture").write_bytes(capture)
    rows = []
    for batch in source("in", {"file_path": "capture"}, COLUMNS).read("capture"):
        rows.extend(tuple(row.values()) for row in batch.to_pylist())
    return rows


def two_sections(first, second):
    return b"".join(
        [
            first.section(),
            first.interface(1),
            first.enhanced(0, SECONDS * 10**6 + 1, ethernet("0800", FOUR)),
            first.interface(101, resolution=9),
            first.interface(105),
            first.enhanced(1, SECONDS * 10**9 + 2999, SIX),
            first.block(5, "3I", 0, 0, 0),
            first.simple(ethernet("86dd", SIX)),
            first.obsolete(1, SECONDS * 10**9 + 3000, FOUR),
            second.section(),
            second.interface(101, resolution=0x80 | 10, offset=SECONDS),
            second.interface(1, resolution=3, offset=-60),
            second.enhanced(0, 512, FOUR),
            second.enhanced(1, SECONDS * 1000, ethernet("0800", FOUR)),
        ]
    )


@pytest.mark.parametrize("chunk", [1 << 23, 50, 7])
@pytest.mark.parametrize("orders", ["<<", "<>", "><"])
def test_each_packet_has_the_link_and_the_clock_of_its_own_interface(monkeypatch, orders, chunk):
    monkeypatch.setattr("flowkb.connectors.formats.capture_files._CHUNK", chunk)
    assert rows_of(two_sections(*map(Blocks, orders))) == [
        (AT + timedelta(microseconds=1), *FOUR_ROW),
        (AT + timedelta(microseconds=2), *SIX_ROW),
        (None, *SIX_ROW),
        (AT + timedelta(microseconds=3), *FOUR_ROW),
        (AT + timedelta(seconds=0.5), *FOUR_ROW),
        (AT - timedelta(seconds=60), *FOUR_ROW),
    ]


def test_the_padding_of_a_simple_block_is_no_part_of_its_packet():
    blocks = Blocks("<")
    capture = blocks.section() + blocks.interface(101, snap_length=18) + blocks.simple(FOUR, 18)
    assert rows_of(capture) == [(None, "192.0.2.1", None, 17, 28)]


WRAPPED = {
    "five VLAN tags": (1, MACS + "9100 0001 88a8 0002 8100 0003 8100 0004 8100 0005 0800", FOUR),
    "PPPoE": (1, MACS + "8864 1100 0001 001e 0021", FOUR),
    "PPPoE in a VLAN": (1, MACS + "8100 0007 8864 1100 0001 0032 0057", SIX),
    "PPPoE with a short protocol": (1, MACS + "8864 1100 0001 001d 21", FOUR),
    "MPLS": (1, MACS + "8847 00010140", FOUR),
    "thirty MPLS labels": (1, MACS + "8848" + "00010040" * 29 + "00010140", SIX),
    "MPLS in PPPoE": (1, MACS + "8864 1100 0001 0022 0281 00010140", FOUR),
    "a pseudowire": (1, MACS + "8847 00010140 00000000" + MACS + "8100 0001 0800", FOUR),
    "a pseudowire with no control word": (1, MACS + "8847 00010140" + MACS + "0800", FOUR),
    "SNAP": (1, MACS + "0024 aaaa03 000000 0800", FOUR),
    "a backbone bridge": (1, MACS + "88e7 00000001" + MACS + "0800", FOUR),
    "Linux cooked": (113, "0000 0001 0006 0200000000010000 8100 0001 0800", FOUR),
    "Linux cooked 2": (276, "86dd 0000 00000001 0001 00 06 0200000000010000", SIX),
    "loopback": (0, "1e000000", SIX),
    "PPP": (9, "ff03 0021", FOUR),
    "PPPoE as the link": (51, "1100 0001 001e 0021", FOUR),
    "Cisco HDLC": (104, "0f00 0800", FOUR),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_ip_is_found_behind(name):
    link_type, headers, packet = WRAPPED[name]
    frame = bytes.fromhex(headers) + packet
    row = (AT, *(FOUR_ROW if packet == FOUR else SIX_ROW))
    assert rows_of(pcap(link_type, [frame, frame])) == [row, row]
    blocks = Blocks("<")
    assert rows_of(blocks.section() + blocks.interface(link_type) + blocks.enhanced(0, SECONDS * 10**6, frame)) == [row]


@pytest.mark.parametrize("name", WRAPPED)
def test_a_frame_that_is_cut_off_takes_no_bytes_from_the_next(name):
    link_type, headers, packet = WRAPPED[name]
    frame = bytes.fromhex(headers) + packet
    whole = FOUR_ROW if packet == FOUR else SIX_ROW
    rows = rows_of(pcap(link_type, [frame[:length] for length in range(len(frame))]))
    assert len(rows) >= len(packet) - 1
    for _, *fields in rows:
        assert all(field in (expected, None) for field, expected in zip(fields, whole, strict=True))


def test_other_protocols_give_no_row():
    arp, link_control, spanning_tree = "0806", "8864 1100 0001 001e c021", "0026 424203"
    assert rows_of(pcap(1, [ethernet(headers, FOUR) for headers in (arp, link_control, spanning_tree)])) == []


EXTENDED = {
    "hop-by-hop": (0, "1100 010400000000", 17),
    "a chain": (0, "2b00 010400000000 3c00 fd00 00000000 2c01 010c" + "00" * 12 + "1100 0000 00000001", 17),
    "authentication": (51, "1104 0000" + "00" * 20, 17),
    "a later fragment": (44, "0600 00b8 00000001", 6),
    "a later fragment of further headers": (44, "3c00 00b8 00000001", None),
    "encryption": (0, "3200 010400000000", 50),
    "a chain that is cut off": (0, "3c09 010400000000", None),
}


@pytest.mark.parametrize("name", EXTENDED)
def test_the_protocol_of_ipv6_follows_its_extension_headers(name):
    first, headers, protocol = EXTENDED[name]
    packet = six(first, bytes.fromhex(headers) + UDP)
    assert rows_of(pcap(101, [packet])) == [(AT, *SIX_ROW[:2], protocol, len(packet))]


def test_a_packet_with_a_short_or_bad_header_is_still_a_row():
    frames = [ethernet("86dd", SIX), ethernet("0800", bytes(28))]
    assert rows_of(pcap(1, frames, snap_length=40)) == [(AT, "2001:db8::1", None, 17, 48), (AT, None, None, None, None)]


def test_a_packet_that_states_no_length_has_that_on_the_wire():
    offloaded = FOUR[:2] + bytes(2) + FOUR[4:] + bytes(70_000)
    frames = [ethernet("0800", offloaded), ethernet("86dd", six(59, b"") + bytes(6))]
    assert [row[-1] for row in rows_of(pcap(1, frames, snap_length=96))] == [70_028, 40]


LITTLE = Blocks("<")
START = LITTLE.section() + LITTLE.interface(101) + LITTLE.enhanced(0, 0, FOUR)


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (pcap(127, [FOUR]), r"packet 1: the link type 127 \(IEEE 802.11 with radiotap headers\) cannot be read"),
        (START + LITTLE.interface(147) + LITTLE.enhanced(1, 0, FOUR), "packet 2: the link type 147 cannot be read"),
        (pcap(1, [ethernet("8100 0001 88e5", FOUR)]), "packet 1: IP inside MACsec cannot be read"),
        (pcap(9, [b"\0\x3d" + FOUR]), "packet 1: IP inside multilink PPP cannot be read"),
        (START + LITTLE.enhanced(1, 0, FOUR), "at packet 2: its interface is not described"),
        (START + LITTLE.section() + LITTLE.simple(FOUR), "at packet 2: its interface is not described"),
        (START + LITTLE.block(6, "5I", 0, 0, 0, 99, 99, rest=FOUR), "at packet 2: it is longer than its block"),
        (START + LITTLE.block(1, "I", 1), "at packet 2: the description of an interface is incomplete"),
        (START + bytes(12), "at packet 2: a block is too short"),
        (START[:-4] + bytes(4), "at packet 1: the two lengths of a block differ"),
        (START[:-1], "at packet 1: a block is incomplete"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_an_error_by_name(capture, cause):
    with pytest.raises(flowkb.RunError, match=cause):
        rows_of(capture)
