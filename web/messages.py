"""The JSON that the API takes and gives. Each field means what the flag or the key of its name does.

A class's name is that of its schema in `/openapi.json`, which is public, and so some repeat a name of the Python API. A
docstring would appear there too. The models of replies only describe them: a job writes the JSON itself.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

import flowkb

Setting = str | bool | int | float


class ExploreRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    goal: list[str] | str = []
    source: str | None = None
    sink: str | None = None
    have: list[str] | str = []
    via: list[str] | str = []
    avoid: list[str] | str = []
    where: list[str] | str = []
    order_by: list[str] | str = []
    limit: int | None = None
    distinct: bool = False
    empty_groups: bool = False
    allow_overlap: bool = False
    engine: str | None = None
    timeout: float | None = Field(None, gt=0, description="Seconds. The server's limit applies if it is lower.")

    def arguments(self, most_seconds: float, without: str | None = None) -> dict[str, Any]:
        """The fields as keyword arguments for a search, `without` one that is not about the search."""
        arguments = self.model_dump()
        if without:
            del arguments[without]
        arguments["timeout"] = min(self.timeout or most_seconds, most_seconds)
        return arguments


class QuestionRequest(ExploreRequest):
    constraints: dict[str, bool | int | str | list[str | list[str]]] = Field(
        {}, description='By the name of each flag, such as `{"use_all": true, "before": ["crop,frame"]}`.'
    )
    ape_config: dict[str, Any] | None = Field(
        None, description="A configuration of APE, with its `constraints` in it. No file is read."
    )
    pick: int | str | None = None
    bind: dict[str, str] = {}
    options: dict[str, Setting] = Field(
        {}, description="By `step.option`; and for a program or a preview, each `:name`."
    )
    auto_bind: bool = False


class PlanRequest(QuestionRequest):
    top: int = Field(5, ge=1, le=100)


class AssembleRequest(QuestionRequest):
    format: Literal["xlm", "json", "turtle", *flowkb.engine_names()] = "xlm"  # type: ignore[valid-type]


class PreviewRequest(QuestionRequest):
    rows: int = Field(20, ge=1)


class Arrangement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: The place of the column to sort by.
    sort: int | None = Field(default=None, ge=0)
    descending: bool = False
    #: How many rows to keep, after sorting.
    first: int | None = Field(default=None, ge=1, le=2**31)
    #: The first row to send as JSON. A file has all that are kept.
    offset: int = Field(default=0, ge=0, le=2**31)
    format: Literal["json", "csv", "xlsx"] = "json"


class ResultRequest(QuestionRequest):
    arrangement: Arrangement = Arrangement()


class QueryRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str
    format: Literal["page", "csv", "xlsx", "json", "turtle"] = "page"


class ValidateRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    content: str = Field(description="A flow, or a catalogue file.")
    format: Literal["xlm", "json", "turtle"] = "xlm"
    strict: bool = False


class Plan(BaseModel):
    rank: int
    id: str
    cost: int
    proven: bool
    steps: list[flowkb.Step]
    have: list[flowkb.Step]
    goal: dict[str, str | None]
    choices: list[flowkb.Choice]
    meaning: str
    roles: dict[str, str]
    notes: list[str]
    filters: list[str]
    totals: list[str]
    warnings: list[str]


class Answer(BaseModel):
    search_seconds: float
    ambiguous: bool
    exhausted: bool
    timed_out: bool
    plans: list[Plan]
    reasons: list[flowkb.Reason]


class Report(BaseModel):
    conforms: bool
    findings: list[flowkb.Finding]


class Rows(BaseModel):
    columns: list[str]
    rows: list[list[str | None]] = Field(description="Each value as text, so that no number loses a digit.")
    meaning: str
    notes: list[str] = Field(description="What a reader must know to trust the numbers.")


class Refusal(BaseModel):
    message: str
    plans: list[Plan] = Field([], description="The plans to pick from, if the request needs a `pick`.")
