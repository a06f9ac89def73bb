import json
import re
from pathlib import Path

import pyoxigraph
import pytest

import flowkb
from flowkb.api.store import current_snapshot
from flowkb.kb.dictionary.from_json import dictionary_from_json
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import Contents
from flowkb.kb.expressions.model import Name, walk
from flowkb.kb.expressions.parser import parse_expression
from flowkb.kb.sources.dictionaries import dictionary_in
from flowkb.kb.sources.triples import quads
from flowkb.kb.vocabulary import PACKAGE
from tests.support.agreement import assert_pyshacl_agrees
from tests.support.flows import flow, node, saved
from tests.support.turtle import built, pe

OPERATIONS = [
    "FileInput",
    "FileOutput",
    "TableInput",
    "TableOutput",
    "Filter",
    "Project",
    "Rename",
    "AttributeAddition",
    "Sort",
    "Distinct",
    "TopK",
    "Grouper",
    "Join",
    "LeftOuterJoin",
    "FullOuterJoin",
    "Union",
    "Router",
    "Splitter",
    "Merger",
    "Voter",
    "UserDefinedFunction",
]
# In the form of the specification's figure 3, for an engine that we do not have.
FIGURE = {
    "categories": [{"cat": "optype"}, {"cat": "textop"}],
    "operations": [
        {
            "category": "optype",
            "xlm.name": "Filter",
            "cost": "xlm.FILTERCOST",
            "pig": {"name": "Filter", "ptype": {"filter_cond": "BY"}, "cost": "pig.FILTER"},
            "flink": [
                {"name": "Filter", "ptype": {"filter_cond": "predicate"}, "impl": "Plain", "cost": "flink.FILTER"},
                {"name": "RichFilter", "ptype": {"filter_cond": "predicate"}, "impl": "Rich"},
            ],
        },
        {"category": "textop", "xlm.name": "SOUNDEX"},
    ],
    "flink_ls_mappings": {"StreamFilter": "FILTER", "fn.round": "ROUND", "GreaterThan": ">", "sounds": "SOUNDEX"},
}
ON_FLINK = flow(
    node("in", "FileInput", "a", file_path="x"),
    node("keep", "Filter", "a", None, "flink.predicate: a > 1", engine="flink"),
)


def native(store, name, engine):
    return [each.name for meaning in flowkb.look_up(store, name, engine=engine) for each in meaning.native_names]


def test_a_name_is_found_in_either_direction(kb):
    store = flowkb.open_store()
    for name, logical in (
        ("LOFilter", "Filter"),
        ("org.apache.pig.builtin.ROUND", "ROUND"),
        ("GreaterThan", ">"),
        ("ToDate", "getDate"),
        ("varchar(20)", "string"),
        ("GROUP BY", "group_by"),
    ):
        assert flowkb.look_up(store, name)[0].name == logical
    assert native(store, "filter", "pdi") == ["FilterRows", "JavaFilter"]
    assert native(store, "getDate", "sql") == ["to_date"]
    assert native(store, "UPPER", "spark-streaming") == ["UPPER"]
    assert re.search(r"sql +Selection +filter_cond is WHERE", kb("dictionary Filter").ok())
    assert "Did you mean Filter" in kb("dictionary Filtre").refused()
    assert "Did you mean pig?" in kb("dictionary --engine pigg").refused()


def test_every_operation_is_there_with_its_parameters_documented():
    page = (PACKAGE / "docs" / "dictionary.md").read_text()
    meanings = flowkb.look_up(flowkb.open_store(), "optype")
    assert {each.name for each in meanings} >= set(OPERATIONS)
    for meaning in meanings:
        (row,) = [line for line in page.splitlines() if re.match(rf"\|[^|]*`{meaning.name}`", line)]
        assert set(re.findall(r"`([a-z_]+)`", row.split("|")[2])) == set(meaning.parameters), meaning.name
        assert all(re.search(rf"(?m)^\|[^|]*`{ptype}`", page) for ptype in meaning.parameters)


def test_each_cost_model_is_a_formula_in_the_sizes_of_the_inputs():
    for cost in current_snapshot(flowkb.open_store()).catalogue.dictionary.costs:
        names = {each.name for each in walk(parse_expression(cost.formula)) if isinstance(each, Name)}
        assert names in ([set()] if cost.name.endswith("STARTCOST") else [{"n"}, {"n", "m"}, {"n", "w"}])


def test_the_json_form_holds_all_of_the_dictionary():
    def by_names(contents):
        names = {entry.iri: (entry.category, entry.name) for entry in contents.entries}
        return [
            *([each._replace(iri="") for each in part] for part in contents[:4]),
            sorted(m._replace(entry=names[m.entry]) for m in contents.mappings),
        ]

    store, graph = flowkb.open_store(), pyoxigraph.Store()
    graph.extend(
        quads(dictionary_from_json(flowkb.export_dictionary(store), "d", Dictionary(Contents()), "b{:06}".format))
    )
    assert by_names(dictionary_in(graph, []).contents) == by_names(current_snapshot(store).catalogue.dictionary)


def test_registering_its_own_export_changes_nothing(kb):
    before = kb("dictionary --format json").ok()
    Path("all.json").write_text(before)
    kb("register all.json").ok()
    assert kb("dictionary --format json").ok() == before


def test_the_specifications_json_adds_an_engine(kb, write):
    assert "'flink', which is not in the dictionary" in kb(f"validate {saved(ON_FLINK)}").no()
    kb("register", write("more/flink.json", json.dumps(FIGURE)).parent).ok()
    kb("validate --strict flow.xlm").ok()
    store = flowkb.open_store()
    assert native(store, "StreamFilter", "flink") == ["Filter", "RichFilter", "StreamFilter"]
    assert [native(store, name, "flink") for name in ("round", ">", "soundex")] == [
        ["fn.round"],
        ["GreaterThan"],
        ["sounds"],
    ]
    assert flowkb.look_up(store, "Filter", engine="pig")[0].native_names[0].physical
    kb("unregister more").ok()
    kb("validate flow.xlm").no()


@pytest.mark.parametrize("name", ["flink.ttl", "flink.json"])
def test_a_filled_template_adds_an_engine(kb, name):
    kb(f"dictionary --template flink -o {name}").ok()
    assert kb(f"validate --strict {name}").ok() == "Valid.\n"
    before, mark, rest = re.split(r'(dict:Filter |"Filter")', Path(name).read_text(), maxsplit=1)
    Path(name).write_text(before + mark + rest.replace('""', '"where"', 1).replace('""', '"predicate"', 1))
    kb(f"register {name}").ok()
    kb(f"validate --strict {saved(ON_FLINK)}").ok()
    assert [
        (each.name, native(flowkb.open_store(), each.name, "flink"))
        for each in flowkb.look_up(flowkb.open_store(), engine="flink")
    ] == [("Filter", ["where"]), ("filter_cond", ["predicate"])]


def test_a_users_mapping_is_written_in_place_of_the_standard_one(registered):
    store = registered('dict:sql xlm:mapping [ xlm:maps dict:UPPER ; xlm:nativeName "SHOUT" ] .')
    dictionary = Dictionary(current_snapshot(store).catalogue.dictionary)
    assert [each.name for each in dictionary.mappings("duckdb", dictionary.function("upper"))] == ["SHOUT"]


FAULTS = {
    'dict:sql xlm:mapping [ xlm:maps dict:UPER ; xlm:nativeName "x" ] .': "the mapping of dict:UPER for dict:sql maps dict:UPER, which is not an entry of the dictionary. Did you mean dict:UPPER",
    "dict:sql xlm:mapping [ xlm:maps dict:LOWER ] .": "has neither an xlm:nativeName",
    'ex:e xlm:mapping [ xlm:maps dict:ABS ; xlm:nativeName "x" ] .': "ex:e has mappings, but is not declared",
    'ex:pig a xlm:Engine ; rdfs:label "Pig" .': "ex:pig has the same name as dict:pig",
    "ex:nameless a xlm:Engine .": "needs exactly one rdfs:label",
    'ex:loop a xlm:Engine ; rdfs:label "loop" ; xlm:basedOn ex:loop .': "is based on itself",
    'ex:op rdfs:label "op" ; xlm:category dict:optype ; xlm:takes dict:ABS .': "which is not a ptype",
    'ex:op2 rdfs:label "op2" ; xlm:category dict:optype ; xlm:costModel ex:free .': "which is not an xlm:CostModel",
}


def test_each_fault_in_a_dictionary_is_named_with_its_line():
    result = built("\n".join(["", *FAULTS]))
    for line, message in enumerate(FAULTS.values(), 2):
        assert [each.line for each in result.findings if message in each.message] == [line], message
    graph = pyoxigraph.Store()
    graph.extend(
        quad
        for document in result.documents
        if not re.search("/(duckdb|spark|pdi|sql)", document.source.name)
        for quad in quads(document.triples)
    )
    assert_pyshacl_agrees(graph, "dictionary.ttl", at_least=len(FAULTS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"pig_ls_mappings":\n{"x": "ROUNDD"}}',
            "d.json:2: 'x' is mapped to 'ROUNDD', which is not a name in the dictionary. Did you mean ROUND?",
        ),
        ('{"operations": [\n{"xlm.name": "x", "category": "optyp"}]}', "d.json:2: the category 'optyp' is not among"),
        ('{"operations": [{"xlm.name": "Sort", "pig": [\n{"nam": "x"}]}]}', "d.json:2: 'nam' is none of name,"),
        ('{"operations": [{"category": "optype"}]}', "d.json:1: 'xlm.name' needs a name"),
        ('{"operations": [{"xlm.name": "Sort", "pig": {\n{"name": "x"}}}]}', "d.json:2:1: the JSON is not well formed"),
    ],
)
def test_a_fault_in_the_json_form_is_named(kb, write, text, message):
    assert kb("register", write("d.json", text)).refused().startswith(message)


def test_a_native_code_gives_the_data_type_where_none_is_declared(registered):
    store = registered(
        """ex:a a mlv:type ; mlv:nativeCode "java.nio.ByteBuffer" . ex:b mlv:parent ex:a . ex:c a mlv:type ; mlv:nativeCode "int" .
           ex:d a mlv:type ; mlv:nativeCode "int" ; mlv:parent type:latitude . ex:e a mlv:type ; mlv:nativeCode "my.Own" ."""
        + pe("source", "", "b c d e")
    )
    (source,) = flowkb.assemble(flowkb.plan(store, "b,c,d,e").plans[0]).nodes
    assert [each.type for each in source.inputs[0].attributes] == ["binary", "integer", "double", "any"]
