"""The steps of a program, as the compiler makes them and an engine runs them.

A *step* takes the rows of its inputs, which are earlier steps. An *end* is a step that gives no rows: it writes,
shows or checks those that it takes. A *part* is a run of steps on one engine.

These classes are private. A saved program makes them through `flowkb.Program`, whose methods explain each field.
The names and values of the fields go into the digest of a streaming checkpoint, so a change to one would make
every such checkpoint useless.
"""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Literal, TypeAlias

from flowkb.relational.declarations import INPUT_PATH, OUTPUT_PATH, Columns, Values

JoinKind: TypeAlias = Literal["inner", "left", "right", "full"]
Form: TypeAlias = Literal["row", "batch", "holistic", "clearing"]
Outcome: TypeAlias = Literal["success", "failure"]
Otherwise: TypeAlias = Literal["skip", "fail", "wait"]
OnFailure: TypeAlias = Literal["stop", "outvote", "go on"]

#: What the standard PEs' code starts with. A saved program leaves it out, so that the module can move.
STANDARD_CODE = "flowkb.standard_pes:"


@dataclass(frozen=True, kw_only=True)
class ProgramStep:
    #: The method of `Program` that adds it.
    method: ClassVar[str]

    #: What later steps, and their SQL, call its rows.
    name: str
    #: The node of the flow that it stands for. A step that only serves another has none.
    node: str | None
    inputs: tuple[str, ...] = ()
    #: The data type of each column that it gives, in order. An end gives none.
    columns: Columns = field(default_factory=dict)

    @property
    def title(self) -> str:
        """What a message calls it."""
        return self.node or self.name


@dataclass(frozen=True, kw_only=True)
class ReadStep(ProgramStep):
    """Rows from files, or from a table."""

    method = "read"

    settings: Mapping[str, str]
    stream: bool = False


@dataclass(frozen=True, kw_only=True)
class QueryStep(ProgramStep):
    """Rows from a SELECT over its inputs."""

    method = "query"

    sql: str
    parameters: Values = field(default_factory=dict)
    holistic: bool = False


@dataclass(frozen=True, kw_only=True)
class JoinStep(ProgramStep):
    """A join of two inputs. Its SQL is in pieces, so that an engine can count the rows with no match."""

    method = "join"

    kind: JoinKind
    on: str
    select: str
    parameters: Values = field(default_factory=dict)
    event_times: tuple[str, str] | None = None
    lateness: float = 0


@dataclass(frozen=True, kw_only=True)
class CallStep(ProgramStep):
    """A call of a PE's function. With no input it is a source, and with no columns an end."""

    method = "call"

    code: str
    folder: str | None = None
    form: Form = "row"
    arguments: Mapping[str, str] = field(default_factory=dict)
    results: Mapping[str, str] = field(default_factory=dict)
    options: Values = field(default_factory=dict)
    one_row_at_most: bool = False

    @property
    def holistic(self) -> bool:
        """Whether it must see all rows before it gives one."""
        return self.form in ("holistic", "clearing")

    def input_paths(self) -> list[str]:
        """The options that name a file which it reads."""
        return [label for label, (data_type, _) in self.options.items() if data_type == INPUT_PATH]

    def output_paths(self) -> list[str]:
        """The options that name a file which it writes."""
        return [label for label, (data_type, _) in self.options.items() if data_type == OUTPUT_PATH]


@dataclass(frozen=True, kw_only=True)
class WriteStep(ProgramStep):
    """An end that writes a file or a table."""

    method = "write"

    settings: Mapping[str, str]
    #: Whether the rows go to their file in the order in which they would be shown.
    sort: bool = False


@dataclass(frozen=True, kw_only=True)
class ShowStep(ProgramStep):
    """An end whose rows are the run's result."""

    method = "show"

    sort: bool = False


@dataclass(frozen=True, kw_only=True)
class CheckStep(ProgramStep):
    """An end that fails the run if a key repeats."""

    method = "check"

    key: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NoteStep(ProgramStep):
    """An end that tells the user how many rows came to it, if any did."""

    method = "note"

    text: str


@dataclass(frozen=True, kw_only=True)
class FailStep(NoteStep):
    """An end that fails the run if any row comes to it."""

    method = "fail"


@dataclass(frozen=True, kw_only=True)
class LogStep(ProgramStep):
    """An end that logs a line for each row."""

    method = "log"

    text: str
    verbose: bool = False


@dataclass(frozen=True, kw_only=True)
class GateStep(ProgramStep):
    """An end that decides whether later parts run."""

    method = "gate"

    connector: str
    after: tuple[str, ...] = ()
    outcome: Outcome | None = None
    otherwise: Otherwise = "skip"


@dataclass(frozen=True, kw_only=True)
class KeepStep(ProgramStep):
    """An end that keeps its rows as a recovery point."""

    method = "keep"


@dataclass(frozen=True, kw_only=True)
class ProgramPart:
    """Where some steps run, on what conditions, and what follows if they fail."""

    method: ClassVar[str] = "part"

    name: str
    engine: str
    connection: str = ""
    gates: tuple[tuple[str, ...], ...] = ()
    transformation: str = ""
    on_failure: OnFailure = "stop"
    spare_inputs: int = 0


def is_end(step: ProgramStep) -> bool:
    return not step.columns


def stated(step: ProgramStep | ProgramPart) -> dict[str, Any]:
    """The fields that do not have their defaults. So a field that a later release adds changes nothing here."""
    values = {}
    for declared in fields(step):
        default = declared.default if declared.default_factory is MISSING else declared.default_factory()
        value = getattr(step, declared.name)
        if value != default:
            values[declared.name] = value
    return values
