"""Each rule of the specification, with a flow that keeps it and one that breaks it."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import flowkb
from flowkb.kb.vocabulary import PACKAGE, TYPE
from flowkb.kb.xlm.model import Other, Trait
from tests.support.agreement import assert_pyshacl_agrees_on_flow
from tests.support.flows import EXAMPLES, expression, flow, node, saved, schema

AB = "a b:integer"
READ = node("read", "FileInput", AB, file_path="in.csv")
OTHER = node("other", "FileInput", "c", file_path="other.csv")
WRITE = node("write", "FileOutput", AB, file_path="out.csv")


def keep(*params, takes=AB, gives=None, name="keep", **more):
    return node(name, "Filter", takes, gives, *(params or ["filter_cond: b > 1"]), **more)


def line(*nodes, **changes):
    return flow(READ, *nodes, **changes)


def joined(*origins, cards=(1, 2)):
    join = node("join", "Join", [AB, "c"], AB, "join_cond: a = c", origins=origins)
    return flow(READ, OTHER, replace(join, inputs=tuple(map(schema, (AB, "c"), cards))), edges="read>join other>join")


def routed(target):
    router = replace(keep(), properties=(Trait("card_target", expression(f"1 = {target}")),))
    return line(router, WRITE)


def on_engines(*between):
    return flow(replace(READ, engine="pig"), *between, replace(WRITE, engine="SQL"))


def with_version(version):
    return replace(line(), metadata=replace(line().metadata, version=version))


TWO = (keep(), keep(name="again"))
TEN = "$$ $10 + $1|a,a,a,a,a,a,a,a,a"
# The shape, a flow that passes, one that fails, and what is said.
VIOLATIONS = [
    ("Flow", line(), flow(), "the flow has no nodes"),
    ("Node", line(keep()), line(replace(keep(), type="Step")), "node 'keep' has the <type> 'Step'"),
    (
        "UniqueName",
        line(*TWO),
        flow(READ, replace(OTHER, name="read")),
        "node 'read' has the same name as an earlier node",
    ),
    (
        "Edge",
        line(keep()),
        line(keep(), edges="read>keep reed>keep"),
        "from 'reed' to 'keep' starts from a node that the flow does not have. Did you mean read?",
    ),
    (
        "OneEdge",
        line(keep()),
        line(keep(), edges="read>keep read>keep"),
        "node 'read' has more than one edge to 'keep'",
    ),
    ("NoCycle", line(*TWO), line(*TWO, edges="read>keep>again>keep"), "which a flow cannot have. It runs through"),
    ("NoCycle", line(keep()), line(keep(), edges="read>keep>keep"), "the edge from 'keep' to 'keep' closes a cycle"),
    (
        "Connector",
        on_engines(node("move", "Connector", AB, engine="pig")),
        on_engines(),
        "from the engine 'pig' to 'SQL' with no connector",
    ),
    ("Operator", line(keep()), line(replace(keep(), outputs=())), "node 'keep' is an operator with no <output> schema"),
    ("Operator", line(keep()), line(replace(keep(), inputs=())), "node 'keep' is an operator with no <input> schema"),
    (
        "Datastore",
        flow(replace(READ, outputs=(schema(""),))),
        flow(replace(READ, outputs=READ.inputs)),
        "node 'read' is a data store, which has no <output>",
    ),
    (
        "Datastore",
        line(node("kept", "Checkpoint", AB)),
        line(node("kept", "Checkpoint", AB, None, "filter_cond: b > 1")),
        "has no <parameter> schema",
    ),
    (
        "Schema",
        line(),
        flow(node("read", "FileInput", "a a")),
        "an input schema of node 'read' has two attributes called 'a'",
    ),
    (
        "Cards",
        joined("read", "other", cards=("01", "")),
        joined("read", "other", cards=(1, 1)),
        "two input schemata with the card '1'",
    ),
    (
        "Cards",
        joined("read", "other"),
        joined("read", "other", cards=(1, 3)),
        "cards must run from 1 to the number of schemata",
    ),
    ("Attribute", line(), flow(node("read", "FileInput", ":integer")), "an attribute of node 'read' has no <name>"),
    (
        "CardOrigin",
        joined("read", "other"),
        joined("read", "join"),
        "node 'join' has a card_origin that names 'join', but has no edge from",
    ),
    ("CardOrigin", joined("read", "other"), joined("read", "other", "read"), "for the card '3', but no input schema"),
    (
        "JoinSides",
        joined("read", "other"),
        flow(
            READ,
            replace(READ, name="other"),
            node("join", "Join", AB, None, "join_cond: a = a"),
            edges="read>join other>join",
        ),
        "several edges fill one of its input schemata",
    ),
    ("CardTarget", routed("write"), routed("read"), "card_target that names 'read'"),
    ("SchemataAgree", joined("read", "other"), joined("other", "read"), "from 'read' to 'join' does not carry 'c'"),
    ("SchemataAgree", joined("read", "other"), joined(), "no card_origin says which one it fills"),
    (
        "SchemataAgree",
        line(keep(takes="a:VARCHAR(9) b:Long")),
        line(keep(takes="a b:date")),
        "carries 'b' stored as \"integer\"",
    ),
    (
        "ParamInDictionary",
        line(keep("SQL.WHERE: b > 1", "pig.by: b > 1")),
        line(keep("cobol.where: b > 1")),
        "is for the engine 'cobol'",
    ),
    (
        "ParamInDictionary",
        line(keep("duckdb.where: b > 1")),
        line(keep("pig.where: b > 1")),
        "the param 'where' of node 'keep' has the ptype 'where', which the dictionary does not define for 'pig'",
    ),
    (
        "ParamAttributes",
        line(keep("filter_cond: a = 'c'")),
        line(keep("filter_cond: a = c")),
        "uses 'c', which is not in the node's input schema",
    ),
    (
        "ParamAttributes",
        line(keep("filter_cond: ABS(b) > 1")),
        line(keep("filter_cond: $$ $1 + ABS(bb)|b > 1")),
        "uses 'bb'",
    ),
    (
        "ParamAttributes",
        line(keep("sql.where: b > 1", "sql.select: total := $$ (SUM($1))|b")),
        line(keep("sql.select: total := $$ (SUM($1))|qty")),
        "uses 'qty'",
    ),
    (
        "Placeholders",
        line(keep(f"filter_cond: {TEN},b > 1")),
        line(keep(f"filter_cond: {TEN} > 1")),
        "has no operand for $10",
    ),
    (
        "Placeholders",
        line(keep("filter_cond: $$ CONCAT($1, '$2')|a = 'x,y'")),
        line(keep("filter_cond: $$ CONCAT($1, $2)|'x,y' = a")),
        "has no operand for $2",
    ),
    (
        "Trait",
        line(),
        flow(replace(READ, resources=(Trait("", expression("size = 1")),))),
        "a resource of node 'read' has no <ptype>",
    ),
]
WARNINGS = [
    (
        "EngineSpecific",
        line(keep()),
        line(node("js", "EngineSpecific", AB, engine="pdi")),
        "node 'js' is specific to 'pdi', so it cannot be run or translated.",
    ),
    ("Version", with_version("1"), with_version("2.0"), "is read as 1.0"),
    (
        "KnownOperation",
        line(replace(keep(), optype="FILTER")),
        line(replace(keep(), optype="Filtr")),
        "not in the dictionary. Did you mean Filter?",
    ),
    ("KnownOperation", line(keep(engine="Kettle")), line(keep(engine="E1")), "is on the engine 'E1'"),
    ("InputCount", line(keep()), line(keep(), edges=""), "node 'keep' has too few inputs: it has 0"),
    (
        "Misplaced",
        flow(replace(READ, others=(Other("", "", "<note/>"),))),
        flow(replace(READ, others=(Other("ndproperties", "", "<prop/>"),))),
        "has the element 'prop', which xLM does not define here",
    ),
    ("KnownDataType", line(), flow(node("read", "FileInput", "a:intger", file_path="x")), "Did you mean integer?"),
    ("Supplied", line(keep(gives="a")), line(keep(gives="a z")), "gives 'z', but no input schema has it"),
    (
        "Runnable",
        line(keep("filter_cond: b BETWEEN 1 AND 2")),
        line(keep("filter_cond: b + > 1")),
        "has an expression that cannot be parsed: it is not well formed",
    ),
    (
        "Runnable",
        line(keep("filter_cond: upper|a = 'X'")),
        line(keep("filter_cond: uper|a = 'X'")),
        "calls 'uper', which is not in the dictionary. Did you mean UPPER?",
    ),
    (
        "Runnable",
        line(keep("filter_cond: b = 1", "sql.where: a < SYSDATE", 'pdi.condition: a = "UK"')),
        line(keep("filter_cond: b := 1")),
        "a condition compares with =",
    ),
    (
        "InputCount",
        line(node("on", "Connector", AB), WRITE),
        line(node("on", "Connector", AB)),
        "is a connector that leads nowhere",
    ),
    ("RequiredParam", line(keep()), line(replace(keep(), params=())), "has no 'filter_cond', which a 'Filter' needs"),
]


@pytest.mark.parametrize(
    ("shape", "good", "bad", "message"),
    VIOLATIONS + WARNINGS,
    ids=lambda each: each if isinstance(each, str) and " " not in each else "",
)
def test_a_flow_that_keeps_the_rule_passes_and_one_that_breaks_it_is_told_where(shape, good, bad, message):
    store = flowkb.open_store()
    assert flowkb.validate(store, saved(good)).findings == ()
    for name in ("bad.xlm", "bad.json", "bad.ttl"):
        flowkb.write_flow(bad, name)
        report = flowkb.validate(store, name)
        found = next(each for each in report.findings if message in each.message)
        assert report.conforms == any(shape == each[0] for each in WARNINGS)
        assert (found.file, bool(found.line)) == (name, True)
        assert found.shape.startswith("_:") or found.shape.endswith(f"#{shape}>")


def test_every_shape_has_such_a_pair():
    files = (PACKAGE / "shapes" / name for name in ("flows.ttl", "schemata.ttl", "expressions.ttl"))
    shapes = {name for file in files for name in re.findall(r"shape:(\w+) a sh:NodeShape", file.read_text())}
    assert shapes == {each[0] for each in VIOLATIONS + WARNINGS}


@pytest.mark.parametrize("part", range(4))
def test_pyshacl_finds_the_same(part):
    """The faulty flows stand side by side in one, since pySHACL takes long to start."""
    nodes, edges = [], []
    for number, (_, _, bad, _) in enumerate((VIOLATIONS + WARNINGS)[part::4]):
        nodes += (replace(each, name=f"{each.name}{number}") for each in bad.nodes)
        edges += (replace(each, source=f"{each.source}{number}", target=f"{each.target}{number}") for each in bad.edges)
    assert_pyshacl_agrees_on_flow(flowkb.open_store(), replace(flow(), nodes=tuple(nodes), edges=tuple(edges)), 8)


@pytest.mark.parametrize("name", ["f.xlm", "f.json", "f.ttl"])
def test_the_line_is_that_of_the_part_at_fault(name):
    flowkb.write_flow(line(keep("filter_cond: b > 1", "sql.wher: b > 1"), WRITE), name)
    (found,) = flowkb.validate(flowkb.open_store(), name).findings
    assert "wher" in "".join(Path(name).read_text().splitlines()[found.line - 1 : found.line + 2])


def test_the_example_policy_follows_personal_data_to_a_public_sink(kb):
    policy, mail = EXAMPLES / "xlm" / "privacy.ttl", f"mail:string:{TYPE}emailaddress"

    def published(path, value, how="addition: shown := UPPER|{}"):
        people = node("people", "FileInput", f"{mail} town", file_path="people.csv")
        derive = node("derive", "Project", f"{mail} town", "shown", how.format(value))
        return saved(flow(people, derive, node("site", "FileOutput", "shown", file_path=path)))

    kb(f"validate {published('public/x.csv', 'town')} --shapes {policy}").ok()
    kb(f"validate {published('private/x.csv', 'mail')} --shapes {policy}").ok()
    kb(f"validate {published('public/x.csv', 'mail', 'sql.select: shown := LOWER({})')} --shapes {policy}").no()
    kb(f"validate {published('public/x.csv', 'mail')}").ok()
    assert re.match(
        r"flow.xlm:\d+: error: node 'site'.* is public, but its attribute shown",
        kb(f"validate flow.xlm --shapes {policy}").no(),
    )

    kb("register", policy).ok()
    kb("plan --goal tower_latitude,tower_longitude --sink map -o towers.xlm").ok()
    kb("plan --goal msisdn,tower_latitude,tower_longitude --sink map -o callers.xlm").ok()
    kb("register towers.xlm").ok()
    assert "its attribute caller holds personal data" in kb("register callers.xlm").refused()
