import random
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import flowkb
from tests.support.flows import EXAMPLES, flow, node, saved

SALES = EXAMPLES / "xlm" / "sales.xlm"
SVG = "{http://www.w3.org/2000/svg}"
#: The ways in which each character's lines leave its cell.
WAYS = {
    "│": "UD",
    "─": "LR",
    "╯": "UL",
    "╰": "UR",
    "╮": "DL",
    "╭": "DR",
    "┤": "UDL",
    "├": "UDR",
    "┴": "ULR",
    "┬": "DLR",
}


def groups(svg, kind):
    found = (each for each in ElementTree.fromstring(svg).iter(f"{SVG}g") if each.get("class") == kind)
    return [[text.text for text in each.iter(f"{SVG}text")] for each in found]


def traced(text):
    """The edges that a reader finds by following the lines down from each node."""
    rows = text.splitlines()[1:]
    carried, edges = {}, set()
    for row in rows:
        lanes = re.match(r"[^a-z]*", row)[0][::2]
        if mark := re.search("[●■]", lanes):
            name = re.search(r"[a-z]\w*", row)[0]
            edges |= {(source, name) for source in carried.pop(mark.start(), ())}
            carried[mark.start()] = {name}
        touching = [lane for lane, cell in enumerate(lanes) if cell in WAYS and cell not in "│─"]
        brought = {source for lane in touching if "U" in WAYS[lanes[lane]] for source in carried.pop(lane)}
        carried |= {lane: brought for lane in touching if "D" in WAYS[lanes[lane]]}
        carried = {lane: sources for lane, sources in carried.items() if lanes[lane : lane + 1].strip(" ─")}
    return edges


@pytest.mark.parametrize("seed", range(20))
def test_the_lines_in_a_terminal_lead_along_the_edges(seed):
    rng = random.Random(seed)
    pairs = {(f"n{rng.randrange(b)}", f"n{b}") for b in range(1, 9) for _ in range(rng.randint(1, 2))}
    pairs |= {(f"n{n}", "end") for n in range(9) if not any(a == f"n{n}" for a, _ in pairs)}
    nodes = [node(name, "Union", "x") for name in ("end", *(f"n{n}" for n in rng.sample(range(9), 9)))]
    assert traced(flowkb.draw(flowkb.open_store(), flow(*nodes, edges=" ".join(map(">".join, sorted(pairs)))))) == pairs


def test_each_form_has_every_node_and_edge_and_a_cluster_for_each_subflow(kb):
    made = flowkb.read_flow(SALES)
    kb(f"flow draw {SALES} -o sales.svg").ok()
    svg = kb(f"flow draw {SALES} --format svg").ok()
    assert sorted(each[0] for each in groups(svg, "node")) == sorted(each.name for each in made.nodes)
    assert (groups(svg, "cluster"), len(groups(svg, "edge"))) == (
        [["extract on sql"], ["report on spark"]],
        len(made.edges),
    )
    for form, cluster, arrow in (("dot", "subgraph cluster_", r" -> n"), ("mermaid", "subgraph s", r"-> n")):
        text = kb(f"flow draw {SALES} --format {form}").ok()
        assert (text.count(cluster), text.count(arrow)) == (2, len(made.edges))
    assert ".svg, .txt, or give --format" in kb(f"flow draw {SALES} -o sales.png").refused()


@pytest.mark.parametrize("name", ['"]; x -> y [label="z', "<script>alert(1)</script>", "a\\N & b\\", "end", "]]> é"])
def test_a_name_stays_text(name):
    store, made = flowkb.open_store(), flow(node(name, "FileInput", "a", file_path=name, engine=name), name=name)
    made = replace(made, nodes=(replace(made.nodes[0], features=node("", "", "", color=name).properties),))
    svg = flowkb.draw(store, made, format="svg")
    assert (groups(svg, "node"), groups(svg, "cluster")) == ([[name, "FileInput", name]], [[name]])
    label = re.search(r'n1\[\("<b>(.*?)</b>', flowkb.draw(store, made, format="mermaid"))[1]
    assert not set(label) & set('"<>]\\') and re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name


def test_a_faulty_flow_is_still_drawn_and_described(kb):
    saved(flow(node("a", "Union", "x"), node("b", "Mystery", "x"), edges="a>b>a b>gone"))
    assert re.search(r"(?s)feeds back to.*gone +\(not in the flow\)", kb("flow draw flow.xlm").ok())
    assert "b is a Mystery" in kb("flow describe flow.xlm").ok().replace("takes the rows of a, and ", "")


def test_a_planned_flow_is_described_by_its_pes(kb, bikes):
    kb("plan --goal rider,terrain --bind join.left=start --set join.kind=left -o flow.xlm").ok()
    said = " ".join(kb("flow describe flow.xlm").ok().split())
    assert "trips reads the file trips.csv, which has rider and start. (One row for each hire.)" in said
    assert "joins trips to classify_terrain where start equals id, keeping every row of trips" in said
    assert "on metres, with hill_from = '100', to get terrain." in said
    assert said.endswith("The result has rider and terrain.")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"null_text": "NULL"}, "A cell that holds 'NULL' is read as null."),
        ({"null_text": '["NA", "-"]'}, "A cell that holds 'NA' or '-' is read as null."),
        ({"format": "csv", "delimiter": ","}, "The format is csv and the delimiter is ','."),
        ({"format": "auto", "header": "false"}, "The file has no header."),
        ({"column_settings": '{"due": {"date_format": "MM/DD/YY"}}'}, "In due, the date format is 'MM/DD/YY'."),
        ({"column_settings": "[1"}, "The column settings are [1."),
    ],
)
def test_settings_are_described_in_sentences(settings, said):
    made = flow(node("a", "FileInput", "x", file_path="a.csv", **settings))
    assert " ".join(flowkb.describe(flowkb.open_store(), made).split()).endswith(f"which has x. {said}")
