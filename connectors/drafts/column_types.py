"""Which columns of a draft's tables share a semantic type, and what each type is called.

A column's *origin* is the column at the end of its references, which is itself if it refers to none. Columns with
one origin share a type. Two that only happen to have one name get a type each, so that no total mixes them, below
one that has the name itself:

    customers.id, and orders.buyer, which refers to it     customer_id
    orders.amount                                          order_amount, an amount
    lines.amount                                           line_amount, an amount
"""

from collections import defaultdict

from flowkb.connectors.column_names import folded
from flowkb.connectors.drafts.model import (
    ColumnPlace,
    DraftColumn,
    DraftTable,
    check,
    is_identifier_name,
    local_name,
    singular,
)
from flowkb.kb.unique_names import free_name


def typed_columns(tables: list[DraftTable]) -> dict[str, list[DraftColumn]]:
    """By the name of each table, its columns with the names of their types and the data types of their origins."""
    by_name = {table.name: table for table in tables}
    columns: dict[ColumnPlace, DraftColumn] = {}
    for table in tables:
        for column in table.columns:
            columns[ColumnPlace(table.name, column.label)] = column
    origins = {place: _origin_of(place, by_name, columns) for place in columns}
    calendar_days = _days_in_calendars(origins, by_name, columns)
    origins.update({place: place for place in calendar_days})
    type_names = _type_names(list(origins.values()), by_name)

    identifiers = set(calendar_days.values())
    # If any column of a type is text, all are, since text can hold the others' values.
    textual = set()
    for place, origin in origins.items():
        if origin != place and _can_identify(origin.label, by_name[origin.table]):
            identifiers.add(origin)
        if columns[place].data_type == "string":
            textual.add(type_names[origin] if is_identifier_name(type_names[origin]) else origin)
    for table in tables:
        identifiers.update(origins[key] for key, _ in table.doubtful_references.values())

    typed = {}
    for place, origin in origins.items():
        is_textual = origin in textual or type_names[origin] in textual
        table = by_name[origin.table]
        typed[place] = columns[place]._replace(
            type_name=type_names[origin],
            data_type="string" if is_textual else columns[origin].data_type,
            is_certain=columns[origin].is_certain,
            is_standard=columns[origin].is_standard,
            is_identifier=origin in identifiers,
            synonym=origin.label if table.stem(origin.label) != origin.label else None,
        )
    for place, day in calendar_days.items():
        typed[place] = typed[place]._replace(parent=typed[day])
    _add_parents(typed, origins, by_name)
    return {table.name: _with_evidence(table, typed) for table in tables}


def _days_in_calendars(
    origins: dict[ColumnPlace, ColumnPlace], tables: dict[str, DraftTable], columns: dict[ColumnPlace, DraftColumn]
) -> dict[ColumnPlace, ColumnPlace]:
    """The dates that were found to refer to a key of another name, with that key.

    Such a date is asked for by its own name, so it gets a type below the key's, and not the key's itself.
    """
    days = {}
    for place, origin in origins.items():
        is_found = place.label in tables[place.table].evidence
        if is_found and columns[place].data_type == "date" and folded(place.label) != folded(origin.label):
            days[place] = origin
    return days


def _add_parents(
    typed: dict[ColumnPlace, DraftColumn], origins: dict[ColumnPlace, ColumnPlace], tables: dict[str, DraftTable]
) -> None:
    """Put the types of columns that have one name and are stored alike below a type of that name."""
    type_names = {local_name(column.type_name or "") for column in typed.values()}
    namesakes: defaultdict[str, list[ColumnPlace]] = defaultdict(list)
    for place, column in typed.items():
        name = local_name(tables[place.table].type_name(place.label))
        is_key = column.is_identifier or is_identifier_name(column.type_name or name) or origins[place] != place
        if name not in type_names and not is_key and not column.parent:
            namesakes[name].append(place)
    for name, places in namesakes.items():
        if len(places) > 1 and len({typed[place].data_type.partition("(")[0] for place in places}) == 1:
            for place in places:
                typed[place] = typed[place]._replace(parent=DraftColumn(name, typed[places[0]].data_type))


def _with_evidence(table: DraftTable, typed: dict[ColumnPlace, DraftColumn]) -> list[DraftColumn]:
    """The table's typed columns, with a comment on each reference that was found, and each doubtful one beside them."""
    columns = []
    for label in (column.label for column in table.columns):
        column = typed[ColumnPlace(table.name, label)]
        if label in table.evidence:
            column = column._replace(notes=(*column.notes, table.evidence[label]))
        if label in table.doubtful_references:
            key, evidence = table.doubtful_references[label]
            doubt = check(f"{evidence} If it does, use the next line in place of the one below it.")
            column = column._replace(notes=(*column.notes, doubt), alternative=typed[key]._replace(label=label))
        columns.append(column)
    return columns


def _origin_of(
    place: ColumnPlace, tables: dict[str, DraftTable], columns: dict[ColumnPlace, DraftColumn]
) -> ColumnPlace:
    """The last column of the chain of references from this one. If the chain runs in a circle, its least."""
    chain = [place]
    while True:
        last = chain[-1]
        following = tables[last.table].references.get(last.label)
        if following is None or following not in columns:
            return last
        if following in chain:
            return min(chain)
        chain.append(following)


def _can_identify(label: str, table: DraftTable) -> bool:
    """Whether a column that others refer to is an identifier. A later part of a key, as a line number is, is not."""
    return label not in table.key[1:]


def _type_names(origins: list[ColumnPlace], tables: dict[str, DraftTable]) -> dict[ColumnPlace, str]:
    """The name of each origin's type. A name that several have starts with each one's table."""
    names = {origin: tables[origin.table].type_name(origin.label) for origin in origins}
    namesakes: defaultdict[str, list[ColumnPlace]] = defaultdict(list)
    for origin, name in names.items():
        namesakes[local_name(name)].append(origin)
    shared = set()
    for places in namesakes.values():
        if len({place.table for place in places}) == 1:
            continue
        keys = [
            place for place in places if (place.label,) in (tables[place.table].key, *tables[place.table].other_keys)
        ]
        is_identifier = is_identifier_name(names[places[0]])
        # A name like `product_id` means one thing everywhere, unless it is a key that some do not refer to.
        if is_identifier and not keys and len({folded(place.label) for place in places}) == 1:
            shared.update(places)
            continue
        for place in places:
            if not (is_identifier and keys == [place]):
                names[place] = f"{singular(place.table)}_{names[place]}"
    return _distinct(names, shared)


def _distinct(names: dict[ColumnPlace, str], shared: set[ColumnPlace]) -> dict[ColumnPlace, str]:
    """The names, with a number after any that another origin has, unless both are among those that share theirs.

    `customers.address_id` may have become `customer_address_id`, which is the key of `customer_addresses` too.
    """
    owners: dict[str, ColumnPlace] = {}
    distinct = {}
    for origin, name in names.items():
        local = local_name(name)
        owner = owners.get(local)
        if owner and not ({owner, origin} <= shared and owner.table != origin.table):
            name = local = free_name(local, owners)
        owners.setdefault(local, origin)
        distinct[origin] = name
    return distinct
