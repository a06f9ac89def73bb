"""The steps that list their rows themselves, or take them from variables or from a job."""

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Term
from flowkb.relational.expressions.terms import formula
from flowkb.relational.namespace import Namespace
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.step import (
    FaultyStepError,
    PdiStep,
    constant_of,
    constant_term,
    mask_of,
    plain_constant,
)
from flowkb.translators.pdi.importer.steps.texts import read_cell
from flowkb.translators.pdi.importer.streams import PdiStream, in_source_order
from flowkb.translators.pdi.vocabulary import ROWS_FROM_RESULT


def data_grid(step: PdiStep) -> PdiStream:
    lines = []
    for line in step.all("data/line"):
        lines.append([item.tag.text for item in line.all("item")])
    return _listed_rows(step, declared_fields(step), lines)


def row_generator(step: PdiStep) -> PdiStream:
    step.refuse_flags({"never_ending": "never ends"})
    limit = step.count(step, "limit", "0")
    if limit is None:
        raise FaultyStepError(f"its limit is {step.text('limit')!r}, which is not a number of rows.")
    # The step keeps a field's value under that name.
    line = [field.text("nullif") for field in step.all("fields/field")]
    return _listed_rows(step, declared_fields(step), [line], repeat=limit)


def get_variable(step: PdiStep) -> PdiStream:
    """The stream with a field for each text with variables. With no hop to it, the step gives one row."""
    stream = step.stream() if step.inputs else _listed_rows(step, {}, [[]])
    values: dict[str, Term] = {}
    masks = {}
    for field in step.all("fields/field"):
        name = stream.new_name(field.text("name"), *values)
        masks[name] = mask_of(field)
        written = step.variables.term(field.text("variable"))
        data_type = step.data_type(field)
        if isinstance(written, Constant) and data_type != "string":
            values[name] = constant_term(written.text or "", data_type, masks[name])
        else:
            value = read_cell(step, stream, field, formula("NULLIF($1, '')", written))
            values[name] = step.algebra.as_type(value, data_type, stream.rows)
    return stream.extended(values, masks)


def rows_from_result(step: PdiStep) -> PdiStream:
    fields = declared_fields(step)
    if not fields:
        raise InputError("it lists no fields.")
    columns = {name: step.data_type(field) for name, field in fields.items()}
    return in_source_order(step.algebra, step.algebra.scan("FlowInput", columns, implementation=ROWS_FROM_RESULT))


def declared_fields(step: PdiStep) -> dict[str, PdiElement]:
    """The fields that an input step gives, by name. PDI numbers one whose name is taken."""
    names = Namespace(first=1)
    return {names.new(field.text("name").strip() or "field"): field for field in step.all("fields/field")}


def _listed_rows(step: PdiStep, fields: dict[str, PdiElement], lines: list[list[str]], repeat: int = 1) -> PdiStream:
    algebra = step.algebra
    place = algebra.hidden("row")
    columns = {name: step.data_type(field) for name, field in fields.items()}
    masks = {name: mask_of(field) for name, field in fields.items()}
    algebra.budget.spend(len(lines) * len(fields))
    rows: list[list[str | None]] = []
    for line in lines:
        cells = dict(zip(fields, line, strict=False))
        row = []
        for name, field in fields.items():
            written = constant_of(field, cells.get(name, ""))
            row.append(plain_constant(written, columns[name], masks[name]))
        rows.append(row)
    if not fields:
        # No schema is empty.
        columns = {algebra.hidden("one"): "integer"}
        rows = [["1"] for _ in lines]
    settings = {} if repeat == 1 else {"repeat": str(repeat)}
    listed = algebra.values({**columns, place: "integer"}, rows, **settings, row_number=place)
    return PdiStream(algebra, listed, place, masks)
