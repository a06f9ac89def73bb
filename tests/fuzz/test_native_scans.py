"""Whatever file DuckDB is left to scan, flowkb's reader takes too, and gives the same rows."""

import json
import os
import random
from pathlib import Path

import pytest

from flowkb.relational.declarations import FILE_COLUMNS
from tests.support.both_readers import is_copied, is_scanned

RUNS = int(os.environ.get("FLOWKB_FUZZ_RUNS", "150"))
SEED = os.environ.get("FLOWKB_FUZZ_SEED", "0")

#: For each data type, texts that are plain, and texts that DuckDB and the reader may each take in their own way.
VALUES = {
    "integer": (
        "0|-7|007|-0|123456789012345678|8999999999999999999",
        "1.5|1.0|1e3|15e-1|0x10|0b1|1_000|+1| 1|1 |9223372036854775808|1.000|-|\u0661",
    ),
    "double": (
        "0.1|-0.0|1e3|2.5E-07|12|1.2345|0.30000000000000004441|9007199254740993|1.234|1.000",
        "inf|nan|-Infinity|1_0|.5|5.|1e999|1e|0x1p3|1,5|1.2.3|-0",
    ),
    "decimal(6,3)": ("1.5|-999.999|0|12.34|-0.00|1.000|001.10", "1.2345|1.2340|1000|1e2|.5|1_0|1,5"),
    "boolean": ("true|false|True|FALSE|1|0|yes|No|t|F|y|N", "tRuE|2|on| true|1.0"),
    "date": (
        "2024-02-29|0001-01-01|9999-12-31|2000-02-29|2023-04-30",
        "2023-02-29|1900-02-29|0000-01-01|2024-1-5|2024-04-31|2024-01|epoch|infinity|2024-01-31 10:00|31/01/2024",
    ),
    "timestamp": (
        "2024-01-31 09:30:00|2024-01-31T09:30:00Z|2024-01-31 23:59:59.999999+00|0001-01-01 00:00|2024-01-31",
        "2024-01-31 24:00:00|2024-01-31 09:30:60|2024-01-31 09:30:00+02:00|2024-01-31 09:30:00.1234567|2024-01-31 09",
    ),
    "string": ("a|Zoë|007| x|x |NULL|#c|'|\\|😀|null", ' |\t|\0|\x1a|\r|a"b|\ufeff|\u00a0|\\ud800|\\u0000|\\u00e9|\\"'),
}
#: What is put into a file at any place.
DAMAGE = [b'"', b'""', b",", b";", b"\n", b"\r", b"\r\n", b" ", b"\xff", b"\xed\xa0\x80", b"\xc0\x80", b"\0", b"\n,,\n"]


def some_columns(chance):
    return {f"c{place}": chance.choice(list(VALUES)) for place in range(chance.randint(1, 6))}


def some_text(chance, data_type, odd_share):
    plain, odd = VALUES[data_type]
    return chance.choice((odd if chance.random() < odd_share else plain).split("|"))


def csv_case(chance, columns, odd_share):
    """The text of a file, and its settings."""
    delimiter = chance.choice(",,;\t|")
    settings = chance.choice([{}, {}, {"delimiter": delimiter, "header_row": "1"}, {"null_text": '["NULL", "0"]'}])
    settings = chance.choice([settings] * 5 + [{"decimal_mark": ","}, {"date_format": "DD/MM/YYYY"}])
    lines = [delimiter.join(chance.choice([name, f'"{name}"', name.upper()]) for name in columns)]
    if chance.random() < 0.1:
        lines = []
        settings = {**settings, "header": "false", FILE_COLUMNS: json.dumps(list(columns))}
    for _ in range(chance.randint(0, 4)):
        cells = []
        for data_type in columns.values():
            text = some_text(chance, data_type, odd_share)
            if "decimal_mark" in settings and data_type[0] == "d":
                text = text.replace(".", ",")
            if "date_format" in settings and data_type == "date":
                text = "/".join(reversed(text.split("-")))
            enclosed = '"' + text.replace('"', '""') + '"'
            cells.append(chance.choice([text] * 6 + [enclosed, enclosed, "", '""']))
        lines.append(delimiter.join(cells))
    line_end = chance.choice(["\n", "\n", "\r\n"])
    return chance.choice(["", "", "\ufeff"]) + line_end.join(lines) + chance.choice([line_end, line_end, ""]), settings


def json_case(chance, columns, odd_share):
    lines = []
    for _ in range(chance.randint(1, 3)):
        members = []
        for name, data_type in columns.items():
            text = some_text(chance, data_type, odd_share)
            if (data_type in ("string", "date", "timestamp")) != (chance.random() < odd_share):
                text = f'"{text}"'
            elif data_type == "boolean" and chance.random() > odd_share:
                text = chance.choice(["true", "false"])
            members += [f'"{name}": {chance.choice([text] * 9 + ["null"])}'] * chance.choice([1] * 20 + [0, 2])
        members += chance.choice([[], [], ['"more":{"c0":[1,"a"]}']])
        lines.append("{" + ",".join(members) + "}")
    return "\n".join(lines) + chance.choice(["\n", "\r\n", ""]), chance.choice([{}, {}, {"decimal_mark": ","}])


@pytest.mark.parametrize(("name", "case"), [("in.csv", csv_case), ("in.jsonl", json_case)])
def test_a_mangled_file_is_scanned_only_if_the_reader_agrees(name, case, monkeypatch):
    scanned = 0
    for number in range(RUNS):
        chance = random.Random(f"{SEED} {number}")
        # DuckDB looks into a large file before it scans it, which must change nothing.
        monkeypatch.setattr("flowkb.engines.duckdb.scans.csv_scan._FEWEST_ROWS_TO_SNIFF", chance.choice([1, 1000]))
        columns = some_columns(chance)
        text, settings = case(chance, columns, odd_share=chance.choice([0, 0.15]))
        content = bytearray(text.encode())
        if chance.random() < 0.3:
            place = chance.randint(0, len(content))
            content[place : place + chance.randint(0, 1)] = chance.choice(DAMAGE)
        Path(name).write_bytes(content)
        wanted = chance.sample(list(columns.items()), chance.randint(1, len(columns)))
        try:
            scanned += is_scanned(name, dict(wanted), **settings)
        except Exception as error:
            error.add_note(f"{bytes(content)!r} as {wanted} with {settings}")
            raise
    assert RUNS / 5 < scanned < RUNS * 0.8


def test_mangled_files_are_copied_together_only_if_the_reader_agrees(monkeypatch):
    Path("in").mkdir()
    copied = 0
    for number in range(RUNS):
        chance = random.Random(f"copies {SEED} {number}")
        # A block is then one file, or several.
        monkeypatch.setattr("flowkb.engines.duckdb.scans.line_blocks._BLOCK_BYTES", chance.choice([1, 60, 9999]))
        columns = some_columns(chance)
        text, settings = csv_case(chance, columns, odd_share=chance.choice([0, 0.15]))
        first, *others = text.encode().splitlines(keepends=True) or [b""]
        contents = []
        for place in range(3):
            content = bytearray(b"".join(chance.sample(others, chance.randint(0, len(others)))))
            if chance.random() < 0.2:
                start = chance.randint(0, len(content))
                content[start:start] = chance.choice(DAMAGE)
            contents.append(first + content)
            Path(f"in/{place}.csv").write_bytes(contents[-1] or b"\n")
        wanted = chance.sample(list(columns.items()), chance.randint(1, len(columns)))
        try:
            copied += is_copied("in", dict(wanted), **settings)
        except Exception as error:
            error.add_note(f"{contents} as {wanted} with {settings}")
            raise
    assert RUNS / 10 < copied < RUNS * 0.8
