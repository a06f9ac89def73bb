"""Kettle's and Hop's own files."""

import csv
import json
import math
from datetime import date
from xml.etree import ElementTree

import pytest

import flowkb
from benchmarks.wsc08 import CORPUS
from tests.support.corpus import needs_corpus
from tests.support.tables import plain
from tests.translators.stores import read, save, store

pytestmark = [needs_corpus, pytest.mark.slow]
FILES = sorted([*CORPUS.glob("pdi/**/*.k[tj][rb]"), *CORPUS.glob("hop/*.hpl")])
#: The types of step that have no logical form, and a mask of weeks.
FOREIGN = ("XMLOutput", "yyww")


def steps_of(file):
    root = ElementTree.parse(file).getroot()
    return {
        each.findtext("name"): ElementTree.canonicalize(ElementTree.tostring(each)) for each in root.findall("step")
    }


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem[:40])
def test_each_file_imports_validates_and_goes_back(file):
    flow = read(file)
    foreign = [node for node in flow.nodes if node.optype == "EngineSpecific"]
    assert len(foreign) == sum(f">{each}<" in file.read_text(encoding="utf-8") for each in FOREIGN)
    save(flow, "flow.xlm")
    assert len(flowkb.validate(store(), "flow.xlm").findings) == len(foreign)
    if foreign:
        save(read("flow.xlm"), "back.ktr")
        assert steps_of("back.ktr") == steps_of(file)


def expected_cell(text, found):
    """The golden files have each value as Hop writes it."""
    if not text.strip() or isinstance(found, str):
        return text or None
    if isinstance(found, date):
        return date.fromisoformat(text.replace("/", "-"))
    return found if found is not None and math.isclose(found, float(text), abs_tol=1e-9) else float(text)


@pytest.mark.parametrize("test", sorted(CORPUS.glob("hop/metadata/unit-test/*.json")), ids=lambda file: file.stem[5:-5])
def test_a_pipeline_and_its_export_give_hops_golden_rows(test):
    hop = CORPUS / "hop"
    flow = read(hop / f"{test.stem.removesuffix(' UNIT')}.hpl")
    save(flow, "back.ktr")
    back, names = read("back.ktr"), {node.name for node in flow.nodes}
    goldens = [each for each in json.loads(test.read_text())["golden_data_sets"] if each["transform_name"] in names]
    assert goldens
    for golden in goldens:
        described = json.loads((hop / "metadata" / "dataset" / f"{golden['data_set_name']}.json").read_text())
        with (hop / "datasets" / described["base_filename"]).open(encoding="utf-8", newline="") as file:
            header, *lines = csv.reader(file)
        for each in (flow, back):
            table = flowkb.run(store(), each, show=golden["transform_name"], counts=False).table
            assert table.column_names == header
            found = [list(row.values()) for row in table.to_pylist()]
            kinds = [next((cell for cell in column if cell is not None), None) for column in zip(*found, strict=True)]
            wanted = [[expected_cell(*pair) for pair in zip(line, kinds, strict=True)] for line in lines]
            is_sorted = "sort" in test.stem
            assert plain(_rounded(found), is_sorted) == plain(_rounded(wanted), is_sorted)


def _rounded(rows):
    return [[round(cell, 9) if isinstance(cell, float) else cell for cell in row] for row in rows]


def test_the_job_runs_and_is_rebuilt(kb):
    job = CORPUS / "pdi" / "job" / "code" / "copy-get-rows" / "flow.kjb"
    kb("flow convert -o flow.xlm", job).ok()
    kb("flow convert flow.xlm -o again/job.kjb").ok()
    assert "cGFzc3dvcmQ" not in kb("flow convert again/job.kjb").ok() + kb("flow convert flow.xlm").ok()
    for flow in ("flow.xlm", "again/job.kjb"):
        lines = kb("run --show output --format csv", flow).ok().splitlines()
        assert lines[0] == "student_code,name,writing,reading,speaking,listening"
        assert (len(lines), lines[1].split(",")[:2]) == (11, ["80711-85", "William Miller"])
