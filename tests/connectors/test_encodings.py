"""Text is read by its byte order mark, else by the stated encoding, else as UTF-8. Nothing is guessed."""

import codecs
import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

import flowkb
from tests.support.engines import batch_engines, ran, rows
from tests.support.flows import flow, node, saved

FORMATS = ["csv", "text", "jsonl"]
TOWNS = "town,people\nМосква,13\nТверь,4\n"


def text_of(format, towns):
    """A file with a line for each town, after one line that has the town `town` or is the header."""
    if format == "jsonl":
        return "".join(json.dumps({"town": town}, ensure_ascii=False) + "\n" for town in ["town", *towns])
    return "".join(f"{town}\n" for town in ["town", *towns])


def reading(path, **settings):
    return flow(node("in", "FileInput", "town", file_path=path, **settings))


def towns_in(content, format, **settings):
    Path("in.dat").write_bytes(content)
    found = rows(reading("in.dat", format=format, **settings))
    return [town for (town,) in found if town != "town"]


def failure(content, format, **settings):
    with pytest.raises(flowkb.RunError) as error:
        towns_in(content, format, **settings)
    return str(error.value)


@pytest.mark.parametrize("format", FORMATS)
def test_a_legacy_encoding_is_asked_for_and_then_read(format):
    content = text_of(format, ["Москва"]).encode("cp1251")
    assert failure(content, format) == (
        "in.dat, line 2: the bytes here are not valid UTF-8. "
        "Give the file's encoding, such as --set in.encoding=windows-1252."
    )
    assert towns_in(content, format, encoding="windows-1251") == ["Москва"]


@batch_engines
def test_every_engine_asks_and_reads_alike(engine):
    Path("in.csv").write_bytes(TOWNS.encode("cp1251"))
    with pytest.raises(flowkb.RunError, match=r"in\.csv, line 2: .* --set in\.encoding="):
        ran(reading("in.csv"), engine)
    assert rows(reading("in.csv", encoding="cp1251"), engine) == [("Москва",), ("Тверь",)]


@pytest.mark.parametrize(
    ("encoding", "town"),
    [
        ("latin-1", "Zoë\x80"),
        ("ISO-8859-1", "Zoë\x80"),
        ("cp850", "Zoë"),
        ("cp037", "Zoë"),
        ("mac_roman", "Zoë"),
        ("shift_jis", "東京〜"),
        ("iso2022_kr", "서울"),
        ("utf-8-sig", "Zoë"),
        ("utf-16", "Zoë"),
        ("utf-16-le", "Zoë"),
        ("UTF-16BE", "Zoë"),
        ("utf-32", "Zoë"),
        ("utf-32-be", "Zoë"),
    ],
)
def test_an_encoding_means_what_it_does_in_python(encoding, town):
    assert towns_in(text_of("csv", [town]).encode(encoding), "csv", encoding=encoding) == [town]


@pytest.mark.parametrize("encoding", ["klingon", "base64", "undefined"])
def test_a_name_that_is_no_encoding_is_refused(encoding):
    with pytest.raises(flowkb.InputError, match=f"no encoding called '{encoding}'"):
        towns_in(b"town\nOslo\n", "csv", encoding=encoding)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_mark_comes_before_the_setting(format, encoding):
    content = ("\ufeff" + text_of(format, ["Москва"])).encode(encoding)
    assert towns_in(content, format, encoding="windows-1252") == ["Москва"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_wide_text_that_is_valid_utf8_is_not_read_as_that(format, encoding):
    assert "in.dat, line 1: this has a NUL" in failure(text_of(format, ["Москва"]).encode(encoding), format)


def test_utf16_whose_first_line_has_no_ascii_is_not_read_as_utf8():
    assert "line 1: this has a NUL" in failure("Москва\nТверь\n".encode("utf-16-le"), "text")


def test_utf16_with_no_mark_needs_its_byte_order():
    assert "encoding=utf-16-le" in failure("town\nOslo\n".encode("utf-16-be"), "csv", encoding="utf-16")


def test_a_nul_is_text_below_the_first_line_or_in_a_stated_encoding():
    assert towns_in(b"town\na\0b\n", "csv") == ["a\0b"]
    assert towns_in(b"a\0b\n", "text", encoding="utf-8") == ["a\0b"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_bad_byte_late_in_a_large_file_has_its_line(format, line_end):
    text = text_of(format, ["Санкт-Петербург"] * 100_000 + ["?", "Oslo"]).replace("\n", line_end)
    assert "in.dat, line 100002: " in failure(text.encode().replace(b"?", b"\xe9"), format)


def test_a_bad_byte_has_its_line_in_a_packed_file_and_in_a_column_that_is_not_read():
    Path("in.csv.gz").write_bytes(gzip.compress(b"town,note\n" + b'Oslo,"a\nb"\n' * 200_000 + b"Lima,\xe9\n"))
    with pytest.raises(flowkb.RunError, match="line 400002: "):
        ran(reading("in.csv.gz"))


@pytest.mark.parametrize("format", ["csv", "text"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_is_cut_inside_a_letter_fails(format, encoding):
    assert "in.dat, line 3: " in failure("town\nOslo\nТверь".encode(encoding)[:-1], format)


def test_a_byte_that_the_stated_encoding_lacks_is_not_replaced():
    assert "line 2: the bytes here are not valid CP1252" in failure(b"town\n\x81\n", "csv", encoding="cp1252")


def test_a_draft_asks_for_the_encoding_and_records_it(kb):
    Path("towns.csv").write_bytes("town,encoding\nМосква,a\n".encode("cp1251"))
    error = kb("draft towns.csv").refused()
    assert "towns.csv, line 2: " in error and "--encoding windows-1252" in error
    kb("draft towns.csv --encoding windows-1251 -o towns.ttl").ok()
    assert kb("validate --strict towns.ttl").ok() == "Valid.\n"
    kb("register towns.ttl").ok()
    assert kb("run --goal town,encoding --format csv").ok() == "town,encoding\nМосква,a\n"


def test_a_draft_finds_a_bad_byte_late_in_a_later_file(write):
    write("towns/a.csv", "town\nOslo\n")
    Path("towns/b.csv").write_bytes(b"town\n" + b"Lima\n" * 300_000 + b"Bogot\xe1\n")
    with pytest.raises(flowkb.InputError, match=r"b\.csv, line 300002: .* --encoding "):
        flowkb.draft(flowkb.open_store(), "towns")


def test_a_draft_records_the_encoding_only_for_text(kb):
    Path("data").mkdir()
    Path("data/towns.csv").write_bytes(TOWNS.encode("cp1251"))
    duckdb.sql("COPY (SELECT 1 AS n) TO 'data/numbers.parquet'")
    assert flowkb.draft(flowkb.open_store(), "data", encoding="cp1251").count('fk:default "cp1251"') == 1
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE stock (n integer)")
    assert "--encoding is for text files" in kb("draft shop.db --encoding cp1251").refused()


def test_the_file_of_have_takes_an_encoding(kb, registered):
    registered('ex:town a mlv:type ; fk:dataType "string" .')
    Path("in.csv").write_bytes(TOWNS.encode("cp1251"))
    command = "run --have town --goal town --set have.path=in.csv --format csv"
    assert kb(f"{command} --set have.encoding=cp1251").ok() == "town\nМосква\nТверь\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sql", "-- towns\nSELECT 'Москва' AS town"),
        ("a.pig", "a = LOAD 'in' AS (town:chararray);\nb = FILTER a BY town == 'Москва';\nDUMP b;"),
        ("a.ktr", "<transformation>\n<info><name>Москва</name></info></transformation>"),
    ],
)
@pytest.mark.parametrize(("encoding", "line"), [("cp1251", 2), ("utf-16-le", 1), ("utf-32", 1)])
def test_a_script_that_is_not_utf8_is_refused(kb, name, text, encoding, line):
    Path(name).write_bytes(text.encode(encoding))
    error = kb(f"flow convert {name} -o a.xlm").refused()
    assert f"{name}:{line}" in error and "Save the file as UTF-8" in error


def test_sql_reads_a_file_in_the_encoding_that_it_states(kb, write):
    Path("towns.csv").write_bytes(TOWNS.encode("cp1251"))
    write("a.sql", "SELECT town FROM 'towns.csv' WHERE people > 5")
    assert "read_csv('towns.csv', encoding = 'windows-1252')" in kb("run a.sql").refused()
    write("a.sql", "SELECT town FROM read_csv('towns.csv', encoding = 'cp1251') WHERE people > 5")
    assert kb("run a.sql --format csv").ok() == "town\nМосква\n"


def test_a_file_in_the_folder_of_tables_takes_an_encoding(kb, write):
    Path("data").mkdir()
    Path("data/Towns.csv").write_bytes(TOWNS.encode("cp1251"))
    write("a.sql", "SELECT town FROM towns WHERE people > 5")
    assert "--set towns.encoding=windows-1252" in kb("run a.sql --tables data").refused()
    assert kb("run a.sql --tables data --set towns.encoding=cp1251 --format csv").ok() == "town\nМосква\n"
    kb("flow convert a.sql --tables data --set towns.encoding=cp1251 -o a.xlm").ok()
    assert kb("run a.xlm --format csv").ok() == "town\nМосква\n"


@pytest.mark.parametrize(
    ("written", "stated"), [("latin-1", "ISO-8859-1"), ("utf-8-sig", "cp1252"), ("utf-16", "cp1252")]
)
def test_exported_sql_reads_what_a_run_reads(kb, written, stated):
    Path("in.csv").write_bytes("town\nBogotá\n".encode(written))
    kb(f"flow convert {saved(reading('in.csv', encoding=stated))} --dialect duckdb -o a.sql").ok()
    assert duckdb.sql(Path("a.sql").read_text()).fetchall() == [("Bogotá",)]


@pytest.mark.parametrize(
    ("content", "format", "flags", "cause"),
    [
        (TOWNS.encode("cp1251"), "csv", "--dialect duckdb -o a.sql", "--set in.encoding="),
        ('{"town": "Oslo"}'.encode("utf-16"), "jsonl", "--dialect duckdb -o a.sql", "JSON only in UTF-8"),
        (codecs.BOM_UTF16_BE + "Oslo".encode("utf-16-be"), "text", "-o a.pig", "Pig reads UTF-8"),
    ],
    ids=["csv", "jsonl", "text"],
)
def test_an_export_that_would_misread_its_file_is_refused(kb, content, format, flags, cause):
    Path("in.dat").write_bytes(content)
    assert cause in kb(f"flow convert {saved(reading('in.dat', format=format))} {flags}").refused()
