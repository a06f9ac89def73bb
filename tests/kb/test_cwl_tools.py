"""Registering CWL's CommandLineTools."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import flowkb
from tests.support.turtle import EX, built, types

FORMATS = types("Format", "text<Format", "csv<text", "tsv<text", "png<Format", "Topic", "weather<Topic", "draw")
PLOT = f"""\
cwlVersion: v1.2
class: CommandLineTool
$namespaces: {{ex: "{EX}"}}
$schemas: ["https://tools.example/formats.owl"]
intent: [ex:draw]
hints:
  - $import: https://tools.example/container.yml
doc: {{$include: about.txt}}
baseCommand: plot
inputs:
  table: {{type: File, format: [ex:csv, ex:tsv], ex:Topic: ex:weather}}
  style: {{type: "File?", format: ex:text}}
  width: {{type: int, default: 800}}
  dpi: int?
  title: string
outputs:
  picture: {{type: stdout, format: ex:png}}
  log: stderr
"""


def pe_of(text, **others):
    made = built(FORMATS, **{"plot.cwl": text}, **others)
    assert made.catalogue, made.findings
    return made.catalogue.pes["urn:flowkb:tool#plot"]


def test_ports_with_terms_are_parameters_and_other_inputs_are_options(monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *_, **__: pytest.fail(f"{host} was looked up"))
    pe = pe_of(PLOT)
    (table,) = pe.inputs
    assert (table.label, set(table.alternatives)) == (
        "table",
        {(EX + "csv", EX + "weather"), (EX + "tsv", EX + "weather")},
    )
    assert [(output.label, output.alternatives) for output in pe.ports[0].parameters] == [("picture", ((EX + "png",),))]
    assert [(option.label, option.data_type, option.default, option.path) for option in pe.options] == [
        ("style", "string", "", "input"),
        ("width", "integer", "800", ""),
        ("dpi", "string", "", ""),
        ("title", "string", None, ""),
    ]
    assert (pe.operations, pe.cwl, pe.tool) == ((EX + "draw",), "plot.cwl", True)


def test_json_a_graph_and_an_older_version_give_the_same_pe():
    tool = {
        "class": "CommandLineTool",
        "id": "#main",
        "inputs": [{"id": "#main/table", "type": "File", "format": EX + "csv"}],
        "outputs": [{"id": "#main/picture", "type": "File", "format": "$(inputs.table.format)"}],
    }
    pe = pe_of(json.dumps({"cwlVersion": "v1.0", **tool}, indent="\t"))
    assert pe.ports[0].parameters[0] == ("picture", ((EX + "csv",),), None, False)
    assert pe_of(json.dumps({"cwlVersion": "v1.1", "$graph": [tool]})) == pe


ALIASES = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9) if n else 'x'}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("dpi: int?", "dpi: {$import: dpi.yml}", 14, "takes its ports from another file"),
        ("baseCommand", "basCommand", 9, "invalid field `basCommand`"),
        ("  dpi: int?", "\tdpi: int?", 14, "not valid YAML"),
        ("dpi: int?", "title: int", 15, "duplicate key"),
        ("cwlVersion: v1.2", "", None, "needs a line such as `cwlVersion: v1.2`"),
        ("CommandLineTool", "Workflow", None, "the class here is Workflow"),
        ("baseCommand: plot\n", ALIASES, None, "expanded, this file has over 25,000 values"),
        ("dpi: int?", "dpi: " + "[" * 70 + "]" * 70, 14, "nests more than 64 deep"),
    ],
    ids=["import", "field", "tab", "twice", "version", "workflow", "aliases", "depth"],
)
def test_what_is_no_tool_is_refused_with_its_place(old, new, line, cause):
    with pytest.raises(flowkb.InputError, match=cause) as refusal:
        pe_of(PLOT.replace(old, new))
    assert (refusal.value.file, refusal.value.line) == ("plot.cwl", line)


def test_an_annotation_and_the_file_that_it_refers_to_are_one_pe():
    entry = {
        "id": "plot",
        "inputs": [{"Format": ["text"]}],
        "outputs": [{"Format": ["png"]}],
        "implementation": {"cwl_reference": "https://tools.example/main/plot.cwl"},
    }
    pe = pe_of(PLOT, **{"tools.json": json.dumps({"functions": [entry]})})
    assert [parameter.label for parameter in pe.inputs] == ["input1"]


@pytest.mark.parametrize(
    "entry",
    [
        {"implementation": {"cwl_reference": "plot.cwl"}},
        {"implementation": {"cwl_reference": "plot.cwl"}, "inputs": [], "outputs": []},
        {"type": "cwl_annotation", "cwl_location": "https://tools.example/main/plot.cwl"},
    ],
)
@pytest.mark.parametrize("layout", ['{"functions": [%s]}', '{"functions": %s}', "[%s]", "%s"])
def test_an_entry_with_no_ports_gives_its_id_and_operations_to_the_tool_of_its_file(entry, layout):
    text = layout % json.dumps(entry | {"id": "Plotter", "taxonomyOperations": ["chart"]})
    pes = built(FORMATS + types("chart"), **{"plot.cwl": PLOT, "tools.json": text}).catalogue.pes
    assert [iri for iri in pes if pes[iri].tool] == ["urn:flowkb:tool#Plotter"]
    pe = pes["urn:flowkb:tool#Plotter"]
    assert (pe.inputs[0].label, set(pe.operations)) == ("table", {EX + "chart", EX + "draw"})


@pytest.mark.parametrize("name", [EX + "plot-ng", "plot[tool]", "draw"])
def test_a_configuration_names_a_cwl_tool_by_its_label_or_id_or_by_the_root_of_operations(kb, write, name):
    tool = PLOT.replace("intent: [ex:draw]", "label: plot-ng")
    kb("register", write("formats.ttl", FORMATS), write("plot.cwl", tool)).ok()
    config = {"inputs": {"Format": "csv", "Topic": "weather"}, "outputs": {"Format": "png"}}
    config |= {"ontologyPrefixIRI": EX, "toolsTaxonomyRoot": "draw"}
    store = flowkb.open_store()
    for template, has_plan in (("use_m", True), ("nuse_m", False)):
        constraint = {"constraintid": template, "parameters": {"draw": name}}
        assert bool(flowkb.plan(store, (), ape_config=config | {"constraints": constraint}).plans) == has_plan


def test_a_store_has_the_tools_that_entries_refer_to_and_rebuilds_without_their_files(kb, write):
    write("tools/a/plot.cwl", PLOT)
    write("tools/b/plot.cwl", PLOT.replace("ex:png", "ex:gif"))
    write("tools/b/bare.cwl", "cwlVersion: v1.0\nclass: CommandLineTool\ninputs: {a: File}\noutputs: {b: stdout}")
    write("tools/b/flow.cwl", "cwlVersion: v1.2\nclass: Workflow")
    entries = [{"type": "CWL_ANNOTATION", "cwl_reference": f"https://tools.example/{name}/plot.cwl"} for name in "ac"]
    write("tools/tools.json", json.dumps({"functions": entries}))
    ran = kb("register tools/tools.json tools/b", write("formats.ttl", FORMATS))
    assert "Register those files themselves: https://tools.example/c/plot.cwl." in ran.err
    assert "bare.cwl: warning: this tool cannot become a PE" in ran.err
    assert "no registered file describes gif" in ran.err

    shutil.rmtree("tools")
    shutil.rmtree(Path(".kb", "snapshots"))
    store = flowkb.open_store()
    assert "a_plot" in kb("plan --have csv&weather --goal png").ok()
    assert flowkb.plan(store, "gif", have="tsv&weather").plans


def test_the_extra_is_named_where_it_is_missing(monkeypatch):
    monkeypatch.delitem(sys.modules, "flowkb.kb.sources.cwl.parser", raising=False)
    monkeypatch.setitem(sys.modules, "cwl_utils.parser", None)
    with pytest.raises(flowkb.InputError, match="needs the cwl extra"):
        pe_of(PLOT)


def test_parsing_stops_at_the_limit_on_values(monkeypatch):
    monkeypatch.setattr("flowkb.kb.sources.cwl.parser.MOST_CWL_VALUES", 100)
    # The fault at the end is never reached.
    with pytest.raises(flowkb.InputError, match="over 100 values"):
        pe_of(PLOT + "arguments:\n" + "- a\n" * 200 + "\t]")
