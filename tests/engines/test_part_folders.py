"""A sink whose path is a folder replaces it whole with parts, and loses nothing else."""

import gzip
import stat
from pathlib import Path

import duckdb
import fsspec
import pytest

import flowkb
from tests.support.engines import batch_engines
from tests.support.flows import flow, node, saved

COLUMNS = {"n": "integer"}


def copying(source, target, engine="duckdb", **settings):
    program = flowkb.Program("flow.py", engine=engine)
    program.read("rows", settings={"file_path": source}, columns=COLUMNS)
    program.write(input="rows", settings={"file_path": target, **settings}, node="sink")
    return program


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@batch_engines
def test_a_folder_is_replaced_whole_or_not_at_all(write, engine):
    for number in range(3):
        write(f"in/{number}.csv", f"n\n{number}\n")
    write("out/rows.parquet/part-00007-old.snappy.parquet", "old").chmod(0o600)
    old = contents("out/rows.parquet")
    write("in/bad.csv", "n\nx\n")
    with pytest.raises(flowkb.RunError, match="row 2, column 'n'"):
        copying("in", "out/rows.parquet", engine).run()
    assert contents("out/rows.parquet") == old

    write("in/bad.csv", "n\n")
    counts = copying("in", "out/rows.parquet", engine).run().nodes
    assert [count.rows for count in counts] == [3, 3]
    assert duckdb.sql("FROM 'out/rows.parquet/*.parquet' ORDER BY n").fetchall() == [(0,), (1,), (2,)]
    parts = [f"part-0000{number}.parquet" for number in range(3 if engine == "spark" else 1)]
    assert sorted(contents("out/rows.parquet")) == ["_SUCCESS", *parts]
    assert stat.S_IMODE(Path("out/rows.parquet", parts[0]).stat().st_mode) == 0o600
    assert list(Path("out").iterdir()) == [Path("out/rows.parquet")]


@batch_engines
def test_no_rows_give_one_part_with_the_header(write, engine):
    copying(str(write("in.csv", "n\n")), "out.tsv.gz/", engine).run()
    assert gzip.decompress(contents("out.tsv.gz")["part-00000.tsv.gz"]) == b"n\n"


def test_a_folder_is_replaced_where_two_cannot_be_exchanged(write, monkeypatch):
    monkeypatch.setattr("flowkb.kb.staged_files._RENAME_EXCHANGE", -1)
    write("out/rows/part-00001.csv", "old")
    copying(str(write("in.csv", "n\n1\n")), "out/rows/").run()
    assert contents("out/rows") == {"part-00000.csv": b"n\n1\n", "_SUCCESS": b""}
    assert list(Path("out").iterdir()) == [Path("out/rows")]


def test_a_folder_at_a_url(write):
    memory = fsspec.filesystem("memory")
    memory.pipe({"/parts/part-00000.csv": b"old", "/parts/part-00001.csv": b"old"})
    with pytest.raises(flowkb.RunError, match="row 2"):
        copying(str(write("in.csv", "n\nx\n")), "memory://parts/").run()
    assert memory.cat("/parts/*") == {"/parts/part-00000.csv": b"old", "/parts/part-00001.csv": b"old"}
    copying(str(write("in.csv", "n\n1\n")), "memory://parts/").run()
    assert memory.find("/parts") == ["/parts/_SUCCESS", "/parts/part-00000.csv"]
    assert memory.cat("/parts/part-00000.csv") == b"n\n1\n"
    memory.rm("/parts", recursive=True)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("notes", "its todo.txt would be lost"),
        ("nested/", "its part-00000 would be lost"),
        ("in.csv/", "in.csv is a file"),
        ("kept/", "replace kept/part-00003.parquet, the data of the source kept"),
        ("many/new/", "part of the data of the source many"),
        (".kb/new/", "part of the store"),
        ("both/", "so --rejects cannot write inside it"),
    ],
)
def test_a_folder_that_has_more_than_old_parts_is_refused(write, registered, target, cause):
    for name in ("in.csv", "notes/todo.txt", "nested/part-00000/a.csv", "kept/part-00003.parquet", "many/a.csv"):
        write(name, "n\n1\n")
    output = 'mlv:output [ mlv:parameter [ rdfs:label "n" ; a ex:n ] ]'
    registered(f"""ex:n a mlv:type ; fk:dataType "integer" .
        ex:kept a mlv:pe ; fk:file "kept/part-00003.parquet" ; {output} . ex:many a mlv:pe ; fk:file "many" ; {output} .""")
    with pytest.raises(flowkb.InputError, match=cause):
        copying("in.csv", target).run(rejects="both/rejects.jsonl")


@pytest.mark.parametrize("target", ["out.csv/", "existing"])
def test_only_a_language_that_writes_folders_exports_one(kb, write, target):
    write("in.csv", "n\n1\n")
    Path("existing").mkdir()
    source = node("in", "FileInput", "n:integer", file_path="in.csv")
    saved(flow(source, node("out", "FileOutput", "n:integer", file_path=target)))
    assert f"INTO '{target}'" in kb("flow convert flow.xlm --to pig").ok()
    for language in ("sql", "pdi"):
        assert "a folder of parts" in kb(f"flow convert flow.xlm --to {language}").refused()
