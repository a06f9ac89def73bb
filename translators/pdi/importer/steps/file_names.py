"""Get file names, which gives a row for each of some files and folders."""

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.algebra import carried
from flowkb.relational.expressions.terms import all_of, any_of, call, formula, term, text
from flowkb.relational.limits import MOST_STEPS, check_count
from flowkb.relational.relation import Key, Relation
from flowkb.translators.java_patterns import from_java
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep
from flowkb.translators.pdi.importer.streams import PdiStream

#: Each of the step's fields, with its value and the column of a FileList that is $1 there.
_FIELDS = {
    "filename": ("$1", "path"),
    "short_filename": ("$1", "name"),
    "path": ("$1", "folder"),
    "type": ("IF($1, 'folder', 'file')", "is_folder"),
    "exists": ("NOT $1 IS NULL", "path"),
    "ishidden": ("STARTS_WITH($1, '.')", "name"),
    "isreadable": ("$1", "is_readable"),
    "iswriteable": ("$1", "is_writable"),
    "lastmodifiedtime": ("$1", "modified"),
    "size": ("$1", "size"),
    "extension": ("NULLIF(REGEXP_EXTRACT($1, '.[.]([^.]*)$', 1), '')", "name"),
    "uri": ("'file://' || REPLACE(REPLACE($1, '%', '%25'), '#', '%23')", "path"),
    "rooturi": ("'file:///'", "path"),
}
#: By the step's filter: the condition on `is_folder`. Any other filter means only files.
_KINDS = {"all_files": "TRUE", "only_folders": "$1"}


class _Location(NamedTuple):
    """One line of the step's list: a file, or a folder with regular expressions for the names in it."""

    name: str
    mask: str
    exclusion: str
    required: str
    subfolders: str


def get_file_names(step: PdiStep) -> PdiStream:
    algebra = step.algebra
    step.refuse_flags({"filefield": "takes the names of its folders from another step"})
    if step.inputs or step.number("limit", 0) > 0:
        raise InputError("a hop leads to it, or it has a limit, at which some releases of PDI stop a row early.")
    locations = _locations(step)
    line = algebra.hidden("line")
    listings = [_listing(step, location, line, number) for number, location in enumerate(locations, 1)]
    rows = algebra.combine("Union", listings)

    order = [Key("path")]
    if len(locations) > 1:
        # PDI sorts all that it has found after each folder, so only files that follow the last keep their turn.
        last_folder = algebra.hidden("last")
        rows = algebra.window(rows, {last_folder: formula("MAX(IF($1, $2, 0))", "is_folder", line)})
        rows, (turn,) = algebra.held(rows, [call("GREATEST", line, last_folder)])
        order.insert(0, Key(turn))
    rows = algebra.filter(rows, formula("$1 > 0 OR ($2 AND NOT $3)", "depth", "is_readable", "is_folder"))
    _check_required(step, locations, rows, line)

    stream = PdiStream(algebra, rows, "").renumbered(rows, order)
    values = {name: formula(template, column) for name, (template, column) in _FIELDS.items()}
    stream = replace(stream.selected(values), is_sorted=True)
    if step.flag("rownum") and step.text("rownum_field"):
        return stream.extended({stream.new_name(step.resolved("rownum_field")): Name(stream.place)})
    return stream


def _locations(step: PdiStep) -> list[_Location]:
    """The step's list. Kettle has all its lines in one <file>, and newer versions of Hop a <file> for each."""
    locations = []
    for listed in step.all("file"):
        settings = []
        for setting in ("name", "filemask", "exclude_filemask", "file_required", "include_subfolders"):
            settings.append([element.tag.text for element in listed.all(setting)])
        for texts in zip_longest(*settings, fillvalue=""):
            location = _Location(*texts)
            if location.name.strip():
                locations.append(location)
    if not locations:
        raise FaultyStepError("it names no file.")
    check_count(len(locations), MOST_STEPS, "files in one step")
    return locations


def _listing(step: PdiStep, location: _Location, line: str, number: int) -> Relation:
    """A row for the location itself, and for what is wanted of the things in it. The column `line` has the number."""
    path = step.variables.path(location.name)
    if "://" in path:
        raise InputError("it lists files that are not local.")
    settings = {"file_path": path}
    if location.subfolders.strip().upper() == "Y":
        settings["subfolders"] = "true"
    rows = step.algebra.file_list(**settings)

    is_wanted = [formula(_KINDS.get(step.text("filter/filterfiletype"), "NOT $1"), "is_folder")]
    if location.mask:
        is_wanted.append(_name_matches(step, location.mask))
    if location.exclusion:
        is_wanted.append(call("NOT", _name_matches(step, location.exclusion)))
    rows = step.algebra.filter(rows, any_of([call("=", "depth", 0), all_of(is_wanted)]))
    return step.algebra.project(rows, {**carried(rows.columns), line: term(number)})


def _name_matches(step: PdiStep, mask: str) -> Term:
    return call("MATCHES", "name", text(from_java(step.variables.resolved(mask))))


def _check_required(step: PdiStep, locations: list[_Location], found: Relation, line: str) -> None:
    """Have a run fail if a required location gives nothing. The step may allow that if all give nothing."""
    algebra = step.algebra
    allows_no_files = step.flag("doNotFailIfNoFile")
    if allows_no_files and len(locations) == 1:
        return
    for number, location in enumerate(locations, 1):
        if location.required.strip().upper() != "Y":
            continue
        own = algebra.hidden("own")
        total = algebra.hidden("total")
        counts = {own: formula("COUNT(IF($1 = $2, 1, NULL))", line, number), total: call("COUNT_ROWS")}
        conditions = [call("=", own, 0)]
        if allows_no_files:
            conditions.append(call(">", total, 0))
        missing = algebra.filter(algebra.group(found, [], counts), *conditions)
        step.fail_on(missing, [own], f"a file is required at {location.name.strip()}, and none is found there.")
