"""Random schemas with their rows, and the catalogue and CSV files that describe them.

The table `t2` has the fields `t2_num` and `t2_tag`, whose types no other table has. `t2_id` is the type of its key.
A field that refers to another table has that table's key type, and a label that is used nowhere else.
"""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.turtle import HEADER

#: A number that no key has, for a reference that finds nothing.
UNMATCHED = 9


@dataclass(eq=False)
class Table:
    name: str
    #: The type of each label.
    fields: dict[str, str] = field(default_factory=dict)
    #: The labels that are unique together.
    key: tuple[str, ...] = ()
    declares_key: bool = True
    #: The table that each reference was made for, by its labels.
    references: dict[tuple[str, ...], "Table"] = field(default_factory=dict)
    default_way: str | None = None
    rows: list[dict] = field(default_factory=list)

    def __repr__(self):
        return self.name

    def labels_of(self, type_name):
        return [label for label, its_type in self.fields.items() if its_type == type_name]

    def key_types(self):
        return [self.fields[label] for label in self.key]


def is_identifier(type_name):
    return type_name.endswith("_id")


def random_schema(chance, has_cycle=False):
    tables = []
    for number in range(chance.randint(3, 6)):
        table = _random_table(chance, f"t{number}", tables)
        _add_rows(chance, table)
        tables.append(table)
    if has_cycle:
        _refer_back(chance, tables)
    return tables


def _refer_back(chance, tables):
    """Have a table refer to one that refers to it, as a department does to the employee who manages it."""
    pairs = []
    for table in tables:
        if table.declares_key and table.key_types() == [f"{table.name}_id"]:
            pairs += [
                (table, other) for other in table.references.values() if other is not table and other.declares_key
            ]
    if pairs:
        finer, coarser = chance.choice(pairs)
        (label,) = _refer(coarser, finer)
        for row in coarser.rows:
            (row[label],) = _random_reference(chance, finer)


def _random_table(chance, name, earlier):
    table = Table(name)
    keyed = [other for other in earlier if other.key]
    entities = [other for other in keyed if other.key_types() == [f"{other.name}_id"]]
    kind = "entity"
    if earlier:
        kind = chance.choice(["entity"] * 5 + ["weak", "bridge", "bridge", "extension", "keyless"])

    declared = [other for other in entities if other.declares_key]
    if kind == "weak" and entities:
        table.key = (*_refer(table, chance.choice(entities)), f"{name}_place")
        table.fields[f"{name}_place"] = f"{name}_no"
    elif kind == "bridge" and len(entities) > 1:
        first, second = chance.sample(entities, 2)
        table.key = _refer(table, first) + _refer(table, second)
    elif kind == "extension" and declared:
        table.key = _refer(table, chance.choice(declared))
    elif kind == "keyless" and declared:
        _refer(table, chance.choice(declared))
    else:
        table.key = (f"{name}_key",)
        table.fields[f"{name}_key"] = f"{name}_id"

    if not table.key:
        # Between two tables that declare no key, nothing says which of them is the unique one.
        keyed = [other for other in keyed if all(target.declares_key for target in (other, *other.references.values()))]
    counts = [0] * 5 + [1] if table.references else [0] + [1] * 8 + [2] * 3
    for _ in range(chance.choice(counts)):
        if keyed:
            _refer(table, chance.choice(keyed))
    if not table.references and chance.random() < 0.1:
        table.declares_key = False
    elif table.key == (f"{name}_key",) and chance.random() < 0.2:
        _refer(table, table)
    if len(table.references) > 1 and chance.random() < 0.15:
        table.default_way = chance.choice(list(table.references))[0]

    table.fields[f"{name}_num"] = f"{name}_num"
    table.fields[f"{name}_tag"] = f"{name}_tag"
    return table


def _refer(table, target):
    labels = []
    for key_type in target.key_types():
        label = f"{table.name}_ref{len(table.fields)}"
        table.fields[label] = key_type
        labels.append(label)
    table.references[tuple(labels)] = target
    return tuple(labels)


def _add_rows(chance, table):
    if chance.random() < 0.06:
        return
    keys = set()
    for number in range(1, chance.randint(3, 8) + 1):
        row = {f"{table.name}_key": number, f"{table.name}_place": chance.randint(1, 2)}
        if chance.random() < 0.15:
            row[f"{table.name}_key"] = None
        for labels, target in table.references.items():
            row.update(zip(labels, _random_reference(chance, target), strict=True))
        row[f"{table.name}_num"] = chance.choice([None, 0, 1, 2, 2, 3, 5, 7, 11])
        row[f"{table.name}_tag"] = chance.choice([None, "a", "a", "b", "b", "c", "d"])

        # As in SQL, keys with a null in them are never equal.
        key = tuple(row[label] for label in table.key)
        if key and None not in key and key in keys:
            continue
        if all(row[label] is None for label in table.fields):
            # The CSV reader takes this for a blank line.
            continue
        keys.add(key)
        table.rows.append({label: row[label] for label in table.fields})


def _random_reference(chance, target):
    values = [UNMATCHED] * len(target.key)
    if target.rows:
        row = chance.choice(target.rows)
        values = [row[label] for label in target.key]
    if chance.random() < 0.25:
        values[chance.randrange(len(values))] = chance.choice([None, UNMATCHED])
    return values


def data_type(type_name):
    return "string" if type_name.endswith("_tag") else "integer"


def write_catalogue(tables, folder, connection=None):
    """The catalogue's file. Its sources are CSV files beside it, or else tables in the database at `connection`."""
    type_names = set()
    for table in tables:
        type_names.update(table.fields.values())
    lines = [HEADER]
    for name in sorted(type_names):
        parent = "mlv:parent type:identifier ;" if is_identifier(name) else ""
        lines.append(f'ex:{name} a mlv:type ; {parent} fk:dataType "{data_type(name)}" .')

    for table in tables:
        place = f'fk:file "{table.name}.csv"'
        if connection:
            place = f'fk:table "{table.name}" ; fk:connection "{connection}"'
        lines.append(f"ex:{table.name} a mlv:pe ; {place} ; mlv:output [ {_port(table)} ] .")
        with Path(folder, f"{table.name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, table.fields)
            writer.writeheader()
            writer.writerows(table.rows)

    catalogue = Path(folder, "catalogue.ttl")
    catalogue.write_text("\n".join(lines))
    return catalogue


def _port(table):
    parameters = []
    for label, type_name in table.fields.items():
        mark = "; fk:defaultWay true" if label == table.default_way else ""
        parameters.append(f'[ rdfs:label "{label}" ; a ex:{type_name} {mark} ]')
    text = "mlv:parameter " + " , ".join(parameters)
    if table.key and table.declares_key:
        labels = " ".join(f'"{label}"' for label in table.key)
        text = f"fk:key ( {labels} ) ; {text}"
    return text


def schema_text(tables):
    """A line for each table, for the message of a failure."""
    lines = []
    for table in tables:
        fields = " ".join(f"{label}:{type_name}" for label, type_name in table.fields.items() if label != type_name)
        key = table.key if table.declares_key else "undeclared"
        lines.append(f"{table.name}: {fields}; key {key}; default {table.default_way}; {len(table.rows)} rows")
    return "\n".join(lines)
