"""Each value in the tables of limits is the one in the code."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import flowkb
from flowkb.web.limits import Limits

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
# In the order of the page.
CONSTANTS = """
    kb.files:LARGEST_FILE relational.limits:LARGEST_SCRIPT,LARGEST_PDI_FILE,LARGEST_PDI_JOB
    kb.sources.cwl.reader:LARGEST_CWL_FILE kb.sources.cwl.parser:MOST_CWL_VALUES kb.sources.triples:LONGEST_STATEMENT
    kb.xlm.markup:MOST_ELEMENTS relational.limits:MOST_STEPS,MOST_COLUMNS,MOST_GROUPING_SETS kb.expressions.model:LONGEST_EXPRESSION
    kb.sparql.user_query:LONGEST_QUERY kb.sparql.results:LARGEST_RESULT
    kb.sources.brackets:DEEPEST_BRACKETS kb.xlm.markup:DEEPEST_ELEMENT kb.sources.rdfxml:DEEPEST_RDF_XML,MOST_XML_ATTRIBUTES
    kb.sources.json_text:DEEPEST_JSON kb.sources.cwl.parser:DEEPEST_YAML
    kb.expressions.parser:DEEPEST_EXPRESSION reasoner.shacl.user_shapes:DEEPEST_SHAPES
    kb.sources.xml_events:LONGEST_ENTITY,MOST_EXPANSION kb.sources.triples:MOST_GROWTH
    relational.limits:LARGEST_TRANSLATION relational.sql.expression_printer:_LONGEST
    translators.pdi.importer.formula_syntax:_MOST_OPERATORS,_DEEPEST_BRACKETS
    kb.catalogue.types:DEEPEST_GENERIC planner.task.reachable:GENERIC_DEPTH kb.catalogue.type_reader:MOST_ALTERNATIVES
    kb.sources.extent:MOST_ANCESTORS,MOST_SAME,MOST_MEMBERS
    reasoner.user_rules:MOST_ROUNDS,LONGEST_TRIPLE,MOST_MATCHES,MOST_TRIPLES,MOST_BYTES reasoner.transitivity:MOST_PAIRS
    reasoner.inference:MOST_PAIRS reasoner.flows.inference:MOST_PATHS reasoner.flows.lineage:MOST_ORIGINS kb.findings:MOST_FINDINGS
    timeout:plan,explore api.goals.requests:MOST_NAMES,LONGEST_TEXT,MOST_VIA planner.constraints:DEFAULT_MOST_STEPS,MOST_STEPS planner.task.reachable:MOST_BINDINGS planner.task.grounding:MOST_WAYS,MOST_WAYS_IN_ALL
    planner.questions.checks:DEEPEST_TERM,MOST_TERMS
    planner.questions.subjects:MOST_ROLES planner.questions.term_reader:DEEPEST_METRIC planner.series.definitions:MOST_BASE_SERIES planner.ways.way_search:MOST_FAN_OUTS planner.ways.scope:MOST_ROWS
    planner.questions.solver:MOST_SOLUTIONS api.goals.selection:MOST_PLANS_TO_PICK_FROM
    rewrites.branches:MOST_COPIES rewrites.costs.assignment:MOST_SITES rewrites.filter_pushdown:MOST_PASSED
    rewrites.pe_delay:MOST_PASSED kb.drawing.dot:LARGEST_SVG
    connectors.formats.lines:LONGEST_ROW connectors.web_files:_MOST_DOWNLOADED
    connectors.downloads:_MOST_REDIRECTS,_LONGEST_WAIT
    connectors.formats.workbook_files:_LARGEST,_MOST_CELLS connectors.workbook_writer:_MOST_ROWS,_MOST_COLUMNS,_LONGEST_TEXT
    kb.dictionary.model:LONGEST_POSTGRES_NAME
    connectors.drafts.model:MOST_DRAFTED_COLUMNS connectors.drafts.file_series:_COMPARED_FILES connectors.drafts.profiles:_MOST_FETCHED_ROWS
    connectors.drafts.dbt.metrics:_DEEPEST api.diffs:MOST_FEEDS
    server:seconds,worker_bytes,workers,requests,request_bytes,result_bytes,preview_rows,result_rows
"""


def value(place, name):
    if place == "timeout":
        return inspect.signature(getattr(flowkb, name)).parameters["timeout"].default
    return getattr(Limits if place == "server" else import_module(f"flowkb.{place}"), name)


def test_the_table_has_the_codes_values():
    cells = [line.split("|")[2] for line in PAGE.read_text().splitlines() if line.startswith("| ")]
    stated = [
        int(n.replace(",", "")) * 10 ** (6 * bool(mb)) for n, mb in re.findall(r"(\d[\d,]*)( MB)?", " ".join(cells))
    ]
    places = (each.split(":") for each in CONSTANTS.split())
    assert stated == [value(place, name) for place, names in places for name in names.split(",")]
