"""xLM as people save it, and the mistakes that they make."""

import re
from pathlib import Path

import pytest

import flowkb
from flowkb.kb.xlm import templates
from flowkb.kb.xlm.model import Expression
from tests.support.flows import EXAMPLES

CLEAN = (EXAMPLES / "xlm" / "sales.xlm").read_text().replace("regional_sales", "régions")


def declared(encoding):
    return CLEAN.replace("UTF-8", encoding).encode(encoding)


def prefixed(text):
    return re.sub(r"<(/?)(?=[a-z])", r"<\1x:", text).replace("<x:design>", '<x:design xmlns:x="urn:xlm">')


VARIANTS = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": declared("UTF-16"),
    "UTF-16 with no mark": declared("UTF-16BE"),
    "UTF-8 that declares UTF-16": CLEAN.replace("UTF-8", "UTF-16").encode(),
    "a mark against the declaration": CLEAN.replace("UTF-8", "ISO-8859-1").encode("utf-8-sig"),
    "Latin-1": declared("ISO-8859-1"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "comments": CLEAN.replace("<name>", "<!-- <name> --><name><!-- x -->"),
    "default namespace": CLEAN.replace("<design>", '<design xmlns="urn:xlm">'),
    "prefixed namespace": prefixed(CLEAN),
    "padded text": re.sub(r">([^<\n]+|<!\[CDATA.*?\]\]>)</", r">\n\t \1 \n</", CLEAN),
    "text in CDATA": CLEAN.replace("&gt;=", "<![CDATA[>=]]>"),
    "another order": re.sub(
        r"(?s)(<metadata>.*</edges>)(.*</nodes>)", r"\2\1", re.sub(r"(<from>.*?</from>)(<to>.*?</to>)", r"\2\1", CLEAN)
    ),
    "empty sections": CLEAN.replace("</node>", "<ndfeatures/></node>").replace(
        "</schemata>", "<parameter/></schemata>"
    ),
    "engine for pengine": CLEAN.replace("pengine>", "engine>"),
    "lefttop and righttop": CLEAN.replace("leftop>", "lefttop>").replace("rightop>", "righttop>"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_is_the_same_as_the_clean_file(kb, variant):
    content = VARIANTS[variant]
    Path("clean.xlm").write_text(CLEAN)
    Path("variant.XLM").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert Path("variant.XLM").read_bytes() != CLEAN.encode()
    assert kb("flow convert variant.XLM").ok() == kb("flow convert clean.xlm").ok()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</leftop><op>=</op><rightop>recent", "</leftop><rightop>recent"),
        ("file_path", "file_name"),
        ("Operator<", "operator<"),
    ],
)
def test_it_is_read_as_meant(kb, write, old, new):
    assert old in CLEAN
    write("clean.xlm", CLEAN), write("variant.xlm", CLEAN.replace(old, new))
    kb("validate --strict variant.xlm").ok()
    assert kb("flow describe variant.xlm").ok() == kb("flow describe clean.xlm").ok()


IN_A_NODE = "<design><nodes><node><schemata><parameter>\n  {}\n</parameter></schemata></node></nodes></design>".format


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "f.xlm",
            "<design>\n<op><</op></design>",
            ":2:6: the XML is not well formed: not well-formed (invalid token). In text, write < as",
        ),
        (
            "f.xlm",
            IN_A_NODE("<param/>\n<ptype>x</ptype>\n</param>"),
            ":2:3: <param/> closes itself, so </param> on line 4 has nothing to close",
        ),
        ("f.xlm", IN_A_NODE("<param/><engine>x</engine>"), ":2:3: <param/> closes itself, so <engine> is outside it"),
        (
            "f.xlm",
            "<design>\n<rightfun>/rightfun\n</design>",
            ":3:3: the XML is not well formed: mismatched tag. </design> comes while <rightfun> of line 2",
        ),
        ("f.xlm", "<design><nodes>\n", ":2:1: the XML is not well formed: no element found. The file may be cut off."),
        ("f.xlm", "<flow/>", ":1: an xLM flow starts with <design>, not <flow>."),
        ("f.xlm", "<design><metadata><name/>\n<name/></metadata></design>", ":2: <name> is given twice"),
        (
            "f.xlm",
            '<!DOCTYPE d [<!ENTITY a "x"><!ENTITY b "&a;">]><design/>',
            ":1: the entity b is made of other entities",
        ),
        ("f.xlm", '<!DOCTYPE d [<!ENTITY a SYSTEM "other.txt">]><design>&a;</design>', ":1: the entity a is external"),
        ("f.xlm", "<design>" + "<a>" * 100, ":1: elements nest more than 64 deep"),
        ("f.json", '{"design": {\n"nodes": [}}', ":2:11: the JSON is not well formed"),
        ("f.json", '{"design": {"nodes": [\n{"name": "a", "name": "b"}]}}', ":2: this object has 'name' twice"),
        ("f.json", '{"design": {"nodes": [\n{"name": ["a", "b"]}]}}', ":2: <name> is given twice"),
        (
            "f.json",
            '{"design": {"nodes": [],}}',
            ":1:25: the JSON is not well formed: JSON does not allow a trailing comma",
        ),
        ("f.json", '// mine\n{"design": {}}', ":1:1: the JSON is not well formed: JSON does not allow comments"),
        ("f.json", '{"design": {}, "note": 1}', ":1: 'note' is outside the \"design\""),
        ("f.xlm", "<design>é\x1b</design>", ":1:10: the XML is not well formed: there is a control character (U+001B)"),
        (
            "f.ttl",
            "ex:a rdfs:label <<( ex:a ex:b ex:c )>> .",
            ":1: <http://www.w3.org/2000/01/rdf-schema#label> cannot have",
        ),
        ("f.json", '{"design": {"my key": 1}}', ":1: 'my key' cannot be the name of an xLM element"),
        ("f.json", '{"design": {"#xml": "<a>"}}', ":1: in '<a>', the XML is not well formed"),
        ("f.json", '{"design": {"metadata": {"name": "\\u0001"}}}', ":1: xLM cannot hold the character U+0001"),
        ("f.json", '{"search_seconds": 1, "plans": []}', ": this is a list of plans, not a flow"),
        (
            "f.ttl",
            '<> a xlm:Flow ;\n xlm:node [\n xlm:nmae "x" ] .',
            ":3: an xlm:Node has no xlm:nmae. Did you mean xlm:name?",
        ),
        ("f.ttl", '<> a xlm:Flow ; xlm:name "a" , "b" .', ":1: xlm:name is given twice"),
        ("f.ttl", "<> a xlm:Flow ; xlm:node <> .", ":1: this node belongs to two elements"),
        ("f.ttl", "ex:a a mlv:type .", ": this file has no flow"),
        (
            "f.ttl",
            'ex:a a xlm:Flow ; xlm:name "a" . ex:b a xlm:Flow ; xlm:name "b" .',
            ": this file has 2 flows: 'a' and 'b'",
        ),
    ],
)
def test_a_fault_has_a_place_and_a_cause(kb, write, name, text, message):
    write(name, text)
    assert kb(f"flow convert {name} -o out.xlm").refused().startswith(name + message)
    assert not Path("out.xlm").exists()


@pytest.mark.parametrize(
    ("parts", "written"),
    [
        (("", "salary", "=", "$$ $1 + $2", "wages, bonus"), "salary = wages + bonus"),
        (("", "sumQty", ":=", "$$ (SUM($1))", "qty"), "sumQty := (SUM(qty))"),
        (("SUM", "qty", ">", "", "007"), "SUM(qty) > 007"),
        (("$$ $10 - $1 - $1", "a,b,c,d,e,f,g,h,i,j", "", "", ""), "j - a - a"),
        (
            ("$$ f($1, 'costs $2, ''or'' $1') * $2", "'a, b', g(x, y) + 1", "", "", ""),
            "f('a, b', 'costs $2, ''or'' $1') * (g(x, y) + 1)",
        ),
        (("$$ f('it\\'s $1', $1)", '"x, y"', "", "", ""), "f('it\\'s $1', \"x, y\")"),
        (("$$ $1 || $2", "'$2', b", "", "", ""), "'$2' || b"),
    ],
)
def test_a_template_is_filled_as_the_specification_says(parts, written):
    assert templates.written(Expression(*parts)) == written


def test_an_unknown_format_or_flow_is_refused(kb, write):
    write("f.xlm", CLEAN)
    assert "Use .xlm, .json, .ttl, .sql" in kb("flow convert f.xlm -o f.yaml").refused()
    assert "No engine called 'yaml'" in kb("flow convert f.xlm --to yaml").refused()
    assert "Did you mean f.xlm?" in kb("flow convert ff.xlm").refused()
    with pytest.raises(flowkb.InputError, match="No flow is called 'sales'"):
        flowkb.read_flow("sales", store=flowkb.open_store())


def test_spaces_that_are_a_value_and_paths_that_are_absolute_stay(kb, write):
    write("f.xlm", CLEAN.replace("0.00", "<![CDATA[ n/a ]]>").replace("4GB", "&#9;").replace("public/totals", "C:\\x"))
    kb("flow convert f.xlm -o elsewhere/f.json").ok()
    assert all(value in Path("elsewhere/f.json").read_text() for value in ('" n/a "', '"\\t"', '"C:\\\\x.csv"'))
