"""Flows of tools as CWL workflows, which cwltool validates and runs."""

import json
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import flowkb
from tests.conftest import ROOT
from tests.support.corpus import CORPUS, needs_corpus
from tests.support.cwl_runner import cwltool, outputs_of
from tests.support.turtle import EX, pe, types

AWKWARD = """$(touch ran) ${1+1} `touch ran`; touch ran #'"\\$( *  $(inputs.x)"""
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="cwltool needs Node.js for an expression")


def fill_in(template, *paths):
    text = Path(template).read_text()
    for path in paths:
        text = text.replace("FILL_IN", json.dumps(path), 1)
    Path(template).write_text(text)
    return template


def loaded(text):
    return YAML(typ="safe").load(text)


def planned(store, goal, have, **arguments):
    return flowkb.assemble(flowkb.plan(store, goal, have=have, top=1, auto_bind=True, **arguments).plans[0])


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *_, **__: pytest.fail(f"{host} was looked up"))


@pytest.fixture
def reads(project):
    shutil.copytree(ROOT / "examples" / "reads", project, dirs_exist_ok=True)
    store = flowkb.open_store()
    flowkb.register(store, ".")
    return store


def test_the_example_goes_from_a_goal_to_its_output(kb, reads):
    kb("plan --have Sequence&FASTQ --goal Report&HTML --set to_fasta.shortest=5 -o page.xlm").ok()
    kb("flow convert page.xlm -o flows/page.cwl --set", f"to_html.title={AWKWARD}").ok()
    texts = flowkb.to_cwl(reads, "page.xlm", file="flows/page.cwl", options={"to_html.title": AWKWARD}, on_note=print)
    assert texts.workflow == Path("flows", texts.workflow_name).read_text()
    assert texts.inputs == Path("flows", texts.inputs_name).read_text()

    outputs = outputs_of("flows/page.cwl", fill_in("flows/page.inputs.yml", "../reads.fastq"))
    rows = ["name<td>bases<td>gc", "read1<td>14<td>4", "read3<td>10<td>8"]
    table = "".join(f"<tr><td>{row}\n" for row in rows)
    assert outputs == {"Report_HTML": f"<h1>{AWKWARD}</h1>\n<table>\n{table}</table>\n"}


def test_neither_file_replaces_what_is_guarded_or_filled_in(kb, reads, write):
    kb("plan --have Sequence&FASTQ --goal FASTA -o flow.xlm").ok()
    assert "describes something other" in kb("flow convert flow.xlm -o tools/to_html.cwl").refused()
    flowkb.register(reads, write("a.inputs.yml", "<urn:a> <urn:b> <urn:c> ."))
    assert "would replace a.inputs.yml, a registered file" in kb("flow convert flow.xlm -o a.cwl").refused()
    assert not Path("a.cwl").exists()

    assert kb("flow convert flow.xlm -o b.cwl").err == kb("flow convert flow.xlm -o b.cwl").err == ""
    filled = Path(fill_in("b.inputs.yml", "reads.fastq")).read_text()
    assert "has been filled in" in kb("flow convert flow.xlm -o b.cwl").err
    assert Path("b.inputs.yml").read_text() == filled

    original = Path("tools/to_fasta.cwl").read_text()
    for old, new in (("  reads:", "  raw:"), ("format_1929", "format_3475")):
        write("tools/to_fasta.cwl", original.replace(old, new))
        assert "have changed since it was registered" in kb("flow convert flow.xlm -o b.cwl").refused()
    assert kb("validate tools/to_fasta.cwl").ok() == "Valid.\n"
    assert "does not read one" in kb("flow convert b.cwl").refused()


def test_what_is_no_tool_is_refused_by_name(kb, bikes, write):
    kb("plan --goal rider -o rows.xlm").ok()
    assert (
        "node 'trips' cannot be written in CWL: FileInput works on rows"
        in kb("flow convert rows.xlm --to cwl").refused()
    )
    flowkb.register(bikes, write("more.ttl", types("a", "b") + pe("guess", "a", "b", 'mlv:nativeCode "m:f"')))
    with pytest.raises(flowkb.InputError, match=r"'guess' cannot be written in CWL: its PE is Python code, m:f"):
        flowkb.to_cwl(bikes, planned(bikes, "b", "a"))


def test_ports_that_an_annotation_lists_in_another_order_are_matched_by_format(write):
    def port(name):
        return f"{{type: File, format: '{EX}{name}'}}"

    ports = f"inputs: {{b: {port('b')}, a: {port('a')}}}\noutputs: {{d: {port('d')}, c: {port('c')}}}"
    write("mix.cwl", f"cwlVersion: v1.2\nclass: CommandLineTool\n{ports}")
    entry = annotation("mix", "a b", "c d", "") | {"cwl_reference": "mix.cwl"}
    store = flowkb.open_store()
    kinds = write("kinds.ttl", types("Kind", *(f"{name}<Kind" for name in "abcd")))
    flowkb.register(store, [kinds, write("tools.json", json.dumps({"functions": [entry]}))])
    workflow = loaded(flowkb.to_cwl(store, planned(store, "c", "a,b")).workflow)
    assert workflow["steps"]["mix"]["in"] == {"a": "a", "b": "b"}
    assert workflow["outputs"]["c"]["outputSource"] == "mix/c"


def annotation(name, takes, gives, code):
    inputs, outputs = ([{"Kind": kind} for kind in kinds.split()] for kinds in (takes, gives))
    return {"id": name, "inputs": inputs, "outputs": outputs, "implementation": {"code": code}}


COMMANDS = [
    annotation("ask", "", "ink", 'read -p "Ink: " @output[0]\n@output[0]=${@output[0]:-black}'),
    annotation(
        "sign $(touch ran)",
        "draft name ink",
        "letter",
        "@input[1]_size=${#@input[1]}\n"
        """printf '%s|' $@input[1] "in $@input[2]" $(echo $@input[1]_size) >> $@input[0]\n@output[0]=$@input[0]""",
    ),
    annotation("fail", "draft", "scrap", "false\n@output[0]=$@input[0]"),
]


def test_shell_commands_run_as_tools_and_their_values_stay_text(registered, write):
    store = registered(types("Kind", *(f"{kind}<Kind" for kind in ("draft", "name", "ink", "letter", "scrap"))))
    flowkb.register(store, write("tools.json", json.dumps({"functions": COMMANDS})))
    draft = write("my $(touch ran) draft.txt", "Dear all|")
    flowkb.write_flow(planned(store, "letter", "name,draft"), "flow.cwl", store=store)
    assert list(loaded(Path("flow.inputs.yml").read_text())) == ["name", "draft", "ask_answers"]

    file = {"class": "File", "path": draft.name}
    # A text that happens to name a file is still a text.
    for name, answer, ink in ((AWKWARD, None, "black"), (str(draft.absolute()), 'r"e\td $(x)', 'r"e\td $(x)')):
        write("job.json", json.dumps({"draft": file, "name": name, "ask_answers": answer}))
        assert outputs_of("flow.cwl", "job.json") == {"letter": f"Dear all|{name}|in {ink}|{len(name)}|"}
    assert draft.read_text() == "Dear all|"

    flowkb.write_flow(planned(store, "scrap", "draft"), "fail.cwl", store=store)
    with pytest.raises(AssertionError, match="permanentFail"):
        outputs_of("fail.cwl", fill_in("fail.inputs.yml", draft.name))


def tool(command, inputs, gives, **more):
    outputs = {"out": {"type": "stdout", "format": EX + gives}}
    described = {"baseCommand": command, "inputs": inputs, "outputs": outputs}
    return json.dumps({"cwlVersion": "v1.2", "class": "CommandLineTool", **described, **more})


def port(type, format=None, position=1, **more):
    return {"type": type, "inputBinding": {"position": position}, **more} | ({"format": EX + format} if format else {})


@needs_node
@pytest.mark.slow
def test_subtypes_lists_secondary_files_and_odd_paths_run(registered, write):
    store = registered(types("raw", "text", "csv<text", "book"))
    indexed = port("File", "raw", secondaryFiles=[".idx"])
    write("my $(x) #1/copy.cwl", tool(["sh", "-c", 'cat "$0" "$0.idx"'], {"raw": indexed}, "csv"))
    inputs = {"pages": port("File[]", "text"), "end": port("File?", position=2), "cover": port("File", position=0)}
    write("bind.cwl", tool("cat", inputs, "book"))
    flowkb.register(store, ".")
    for name in ("raw", "raw.idx", "cover", "the $(end) 100%"):
        write(name, f"{name}|")
    flow = planned(store, "book", "raw", options={"bind.end": "the $(end) 100%"})
    flowkb.write_flow(flow, "flows/flow.cwl", store=store)
    inputs = fill_in("flows/flow.inputs.yml", "../raw", "../cover")
    assert outputs_of("flows/flow.cwl", inputs) == {"book": "cover|raw|raw.idx|the $(end) 100%|"}


def test_an_option_must_fit_its_port_and_is_never_code_or_a_password(registered, write):
    store = registered(types("a", "b"))
    mode = {"type": ["null", {"type": "enum", "symbols": ["fast", "slow"]}]}
    inputs = {"a": port("File", "a"), "mode": mode, "size": "int?", "word": "string?", "password": "string?"}
    flowkb.register(store, write("t.cwl", tool(["bash", "-c"], inputs, "b", arguments=["echo $(inputs.word)"])))
    flow = planned(store, "b", "a")
    for label, text, cause in (("mode", "x", "fast or slow"), ("size", "x", "whole number"), ("word", "; rm", "code")):
        with pytest.raises(flowkb.InputError, match=f"node 't' cannot be written in CWL: .*{cause}"):
            flowkb.to_cwl(store, flow, options={f"t.{label}": text})
    notes = []
    texts = flowkb.to_cwl(store, flow, options={"t.size": 0, "t.password": "hunter2x"}, on_note=notes.append)
    assert loaded(texts.workflow)["steps"]["t"]["in"] == {"a": "a", "size": {"default": 0}, "password": "t_password"}
    assert notes == ["No password is written. Give t.password among the workflow's inputs."]
    assert "hunter2x" not in texts.workflow + texts.inputs


def test_steps_run_in_the_order_that_constraints_demand(registered, write, project):
    store = registered(types("Kind", "a<Kind", "b<Kind", "c<Kind"))
    log = project / "log"
    tools = [annotation(f"to_{kind}", "a", kind, f"echo to_{kind} >> '{log}'; @output[0]={kind}") for kind in "bc"]
    tools.append(annotation("check", "a", "", f"sleep 0.2; echo check >> '{log}'"))
    flowkb.register(store, write("tools.json", json.dumps({"functions": tools})))
    assert "after" not in flowkb.to_cwl(store, planned(store, "b,c", "a")).workflow

    flow = planned(store, "b,c", "a", constraints={"before": ["to_c,check", "check,to_b"]})
    flowkb.write_flow(flow, "flow.cwl", store=store)
    assert outputs_of("--parallel", "flow.cwl", write("job.json", '{"a": ""}')) == {"b": "b", "c": "c"}
    assert log.read_text().split() == ["to_c", "check", "to_b"]


def test_two_values_of_one_type_follow_their_bindings(registered, write):
    store = registered(types("Kind", "word<Kind", "pair<Kind"))
    tools = [annotation("glue", "word word", "pair", "@output[0]=$@input[0]+$@input[1]")]
    flowkb.register(store, write("tools.json", json.dumps({"functions": tools})))
    for first, second in (("left", "right"), ("right", "left")):
        bind = {"glue.input1": f"word_{first}", "glue.input2": f"word_{second}"}
        flow = planned(store, "pair", "word&label:left,word&label:right", constraints={"use_all": True}, bind=bind)
        workflow = loaded(flowkb.to_cwl(store, flow).workflow)
        taken = [workflow["inputs"][name]["label"] for name in workflow["steps"]["glue"]["in"].values()]
        assert [first in taken[0], second in taken[1]] == [True, True]


def test_a_tool_with_no_local_copy_is_referred_to_by_its_url(reads, write):
    url = "https://tools.example/trim.cwl"
    fastq = {"format_1915": ["format_1930"]}
    entry = {"id": "trim", "inputs": [fastq], "outputs": [fastq], "implementation": {"cwl_reference": url}}
    flowkb.register(reads, write("tools.json", json.dumps({"functions": [entry]})))
    with pytest.warns(UserWarning, match="was not fetched"):
        texts = flowkb.to_cwl(reads, planned(reads, "FASTQ", "FASTQ", via="trim"))
    assert loaded(texts.workflow)["steps"] == {
        "trim": {"in": {"trim_in_1": "FASTQ"}, "out": ["trim_out_1"], "run": url}
    }
    assert loaded(texts.inputs)["FASTQ"]["format"] == "http://edamontology.org/format_1930"


#: What is had and some goals, for the annotations and for the tools alone, whose ports have only formats.
PROTEOMICS = {
    "tools.json": ("data_0943&mzML,data_2976&FASTA", ["data_0945&protXML", "data_3753&JSON", "format_3603"]),
    "cwl-tools": ("mzML,FASTA", ["protXML", "format_3603"]),
}


@needs_corpus
@pytest.mark.slow
@pytest.mark.parametrize("catalogue", PROTEOMICS)
def test_cwltool_accepts_the_proteomics_workflows(catalogue):
    store = flowkb.open_store()
    flowkb.register(store, [CORPUS / "biotools" / "edam.owl", CORPUS / "cwl" / catalogue])
    have, goals = PROTEOMICS[catalogue]
    for goal in goals:
        # Sage's file names a script that the data set does not have.
        plans = flowkb.plan(store, goal, have=have, avoid="Sage", top=3, auto_bind=True).plans
        assert plans
        for plan in plans:
            notes = []
            flowkb.write_flow(flowkb.assemble(plan), "flow.cwl", store=store, on_note=notes.append)
            assert notes == []
            assert "is valid CWL" in cwltool("--validate", "flow.cwl")
