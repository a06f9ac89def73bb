import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowkb.kb.errors import InputError
from flowkb.kb.xlm import model
from flowkb.kb.xlm.conventions import quote_name, quote_value, unquote
from flowkb.kb.xlm.from_xml import flow_from_xml
from flowkb.kb.xlm.to_xml import flow_to_xml

raw = st.text("a0<>&\"']$, \né", max_size=6)
text = raw.map(str.strip)


def some(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


expressions = st.builds(model.Expression, text, text, text, text, text)
traits = some(st.builds(model.Trait, text, expressions))
schemata = some(st.builds(model.Schema, text, some(st.builds(model.Attribute, text, text, traits, text))))
params = some(st.builds(model.Param, text, text, expressions))
nodes = some(st.builds(model.Node, *[text] * 6, schemata, schemata, params, traits, traits, traits))
metadata = st.builds(model.Metadata, text, some(st.tuples(st.just("flow1"), raw | st.just("]]>"))), text, text, text)
flows = st.builds(model.Flow, metadata, some(st.builds(model.Edge, *[text] * 6)), nodes, traits, traits, traits)


@given(flows)
def test_every_construct_survives_being_written_and_read(flow):
    assert flow_from_xml(flow_to_xml(flow), "flow.xlm") == flow


@given(raw)
def test_any_name_or_value_survives_being_an_operand(value):
    assert unquote(quote_name(value).strip()) == value == unquote(quote_value(value).strip())


def test_the_specifications_own_spellings_and_unknown_elements_are_read():
    flow = flow_from_xml(
        """<design xmlns="urn:x:xlm"><nodes><node owner="me"><schemata><parameter><param>
           <expr><righttop> 0.250 </righttop><lefttop>x</lefttop></expr><engine>sql</engine>
           </param></parameter></schemata><name>n</name><note>kept</note></node></nodes></design>""",
        "flow.xlm",
    )
    (node,) = flow.nodes
    assert node.params == (model.Param("sql", "", model.Expression(leftop="x", rightop="0.250")),)
    assert (node.other_attributes, node.other_elements) == ((("owner", "me"),), ("<note>kept</note>",))
    assert flow_from_xml(flow_to_xml(flow), "again.xlm") == flow


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (
            "<design>\n<op><</op></design>",
            "f:2:6: the XML is not well formed: not well-formed (invalid token). In text, write < as",
        ),
        ("<design><nodes>\n", "f:2:1: the XML is not well formed: no element found. The file may be cut off."),
        ("<flow/>", "f:1: an xLM flow starts with <design>, not <flow>."),
        ("<design><metadata><name/>\n<name/></metadata></design>", "f:2: <name> is given twice"),
        ('<!DOCTYPE d [<!ENTITY a "x"><!ENTITY b "&a;">]><design/>', "f:1: the entity b is made of other entities"),
        ('<!DOCTYPE d [<!ENTITY a SYSTEM "other.txt">]><design/>', "f:1: the entity a is external"),
        ("<design>" + "<a>" * 100, "f:1: elements nest more than 64 deep"),
    ],
)
def test_faulty_xml_has_a_place_and_a_cause(xml, message):
    with pytest.raises(InputError) as error:
        flow_from_xml(xml, "f")
    assert str(error.value).startswith(message)
