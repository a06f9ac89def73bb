"""The operators that a node of xLM can be read as."""

from flowkb.relational.operators.connectors import Passage
from flowkb.relational.operators.groups import Distinct, Group, Window
from flowkb.relational.operators.joins import Join, SemiJoin
from flowkb.relational.operators.operator import Operator
from flowkb.relational.operators.pe_calls import PECall
from flowkb.relational.operators.projections import Filter, Project
from flowkb.relational.operators.routes import Router
from flowkb.relational.operators.sets import SetOperation, Vote
from flowkb.relational.operators.sorts import Limit, Sort
from flowkb.relational.operators.stores import FileList, ListedRows, Scan, Sink
from flowkb.relational.operators.tokenize import Tokenize

OPERATORS: tuple[type[Operator], ...] = (
    Distinct,
    FileList,
    Filter,
    Group,
    Join,
    Limit,
    ListedRows,
    Passage,
    PECall,
    Project,
    Router,
    Scan,
    SemiJoin,
    SetOperation,
    Sink,
    Sort,
    Tokenize,
    Vote,
    Window,
)


def operator_for(operation: str) -> type[Operator] | None:
    """The operator for an optype of the dictionary, if there is one."""
    for operator in OPERATORS:
        if operation in operator.OPERATIONS:
            return operator
    return None
