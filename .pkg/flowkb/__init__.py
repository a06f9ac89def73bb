"""Name the data you want; get the best flows that produce it, proven and explained.

    store = flowkb.open_store()
    flowkb.register(store, "calls.ttl")
    rows = flowkb.ask(store, "subscriber,count(*)")
    answer = flowkb.plan(store, "subscriber,tower_hemisphere")
    flowkb.write_flow(flowkb.assemble(answer.plans[0]), "flow.xlm")

The names in `__all__` are the public API. Every submodule is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from flowkb.api.assembly import assemble
    from flowkb.api.descriptions import Description, show
    from flowkb.api.dictionary import Meaning, NativeName, engine_template, export_dictionary, look_up
    from flowkb.api.diffs import Diff, Feed, FlowEffect, TermChange, diff
    from flowkb.api.drafts import draft
    from flowkb.api.engine_names import engine_names
    from flowkb.api.entries import Entry, find_entries, list_entries, search
    from flowkb.api.errors import (
        ChoiceError,
        FlowkbError,
        InputError,
        MeaningError,
        NoPlanError,
        RunError,
        StoreError,
        ValidationError,
    )
    from flowkb.api.exploration import Exploration, Offer, explore
    from flowkb.api.flows.cwl_export import CwlWorkflow, to_cwl
    from flowkb.api.flows.pictures import describe, draw
    from flowkb.api.flows.reader import Flow, read_flow
    from flowkb.api.flows.writer import to_xlm, translate, write_flow, xml_schema
    from flowkb.api.frame_stores import from_frames
    from flowkb.api.outputs import write_text
    from flowkb.api.plan_search import plan
    from flowkb.api.plans import Answer, Choice, Field, Plan, Reason, Step
    from flowkb.api.programs import NodeCount, Program, Run
    from flowkb.api.proofs import Explanation, Proof, why
    from flowkb.api.queries import QueryResult, export, query
    from flowkb.api.questions import ask, choose_plan
    from flowkb.api.registration import Registration, init_store, register, sync, unregister
    from flowkb.api.replans import Replan, replan
    from flowkb.api.rewrites import (
        NodeEstimate,
        Placement,
        compose,
        partition,
        place,
        push_down,
        record_sizes,
        replicate,
        split,
        strip_engines,
    )
    from flowkb.api.runs import generate, run
    from flowkb.api.spans import Span
    from flowkb.api.store import Store, open_store
    from flowkb.api.table_joins import TableJoin, draw_joins, list_tables, table_joins
    from flowkb.api.text_tables import format_table
    from flowkb.api.validation import Finding, Report, validate
    from flowkb.api.workbooks import to_csv, to_xlsx

# Each module is imported when one of its names is first used, so a command pays only for what it calls.
_MODULES = {
    "assembly": "assemble",
    "entries": "Entry find_entries list_entries search",
    "descriptions": "Description show",
    "dictionary": "Meaning NativeName engine_template export_dictionary look_up",
    "diffs": "Diff Feed FlowEffect TermChange diff",
    "drafts": "draft",
    "engine_names": "engine_names",
    "errors": "ChoiceError FlowkbError InputError MeaningError NoPlanError RunError StoreError ValidationError",
    "exploration": "Exploration Offer explore",
    "flows.cwl_export": "CwlWorkflow to_cwl",
    "flows.pictures": "describe draw",
    "flows.reader": "Flow read_flow",
    "flows.writer": "to_xlm translate write_flow xml_schema",
    "frame_stores": "from_frames",
    "outputs": "write_text",
    "plan_search": "plan",
    "plans": "Answer Choice Field Plan Reason Step",
    "programs": "NodeCount Program Run",
    "proofs": "Explanation Proof why",
    "queries": "QueryResult export query",
    "questions": "ask choose_plan",
    "registration": "Registration init_store register sync unregister",
    "replans": "Replan replan",
    "rewrites": "NodeEstimate Placement compose partition place push_down record_sizes replicate split strip_engines",
    "runs": "generate run",
    "spans": "Span",
    "store": "Store open_store",
    "table_joins": "TableJoin draw_joins list_tables table_joins",
    "text_tables": "format_table",
    "validation": "Finding Report validate",
    "workbooks": "to_csv to_xlsx",
}

__all__ = [
    "Answer", "Choice", "ChoiceError", "CwlWorkflow", "Description", "Diff", "Entry", "Explanation", "Exploration",
    "Feed", "Field", "Finding", "Flow", "FlowEffect", "FlowkbError", "InputError", "Meaning", "MeaningError",
    "NativeName", "NoPlanError", "NodeCount", "NodeEstimate", "Offer", "Placement", "Plan", "Program", "Proof",
    "QueryResult", "Reason", "Registration", "Replan", "Report", "Run", "RunError", "Span", "Step", "Store",
    "StoreError", "TableJoin", "TermChange", "ValidationError", "ask", "assemble", "choose_plan", "compose", "describe",
    "diff", "draft", "draw", "draw_joins", "engine_names", "engine_template", "explore", "export", "export_dictionary",
    "find_entries", "format_table", "from_frames", "generate", "init_store", "list_entries", "list_tables", "look_up",
    "open_store", "partition", "place", "plan", "push_down", "query", "read_flow", "record_sizes", "register", "replan",
    "replicate", "run", "search", "show", "split", "strip_engines", "sync", "table_joins", "to_csv", "to_cwl", "to_xlm",
    "to_xlsx", "translate", "unregister", "validate", "why", "write_flow", "write_text", "xml_schema",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"flowkb.api.{module}"), name)
        raise AttributeError(f"module 'flowkb' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
