"""`--set` and `--show` on a flow that is already written."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flowkb.kb.catalogue.model import PE, Catalogue, Option
from flowkb.kb.catalogue.names import fold
from flowkb.kb.catalogue.values import option_misfit
from flowkb.kb.dictionary.lookup import Dictionary, dictionary_of
from flowkb.kb.dictionary.model import AGNOSTIC, PTYPE
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.xlm import conventions, pe_facts
from flowkb.kb.xlm.model import Flow, Node, Param, Trait
from flowkb.kb.xlm.paths import rebase_setting
from flowkb.kb.xlm.roles import Roles
from flowkb.kb.xlm.structure import Structure

_JOINS = {"inner": "Join", "left": "LeftOuterJoin"}


def with_settings(flow: Flow, given: Mapping[str, str], catalogue: Catalogue) -> Flow:
    """Each key is `node.setting`, for the node or all its copies. A path in a value starts from the working folder."""
    if not given:
        return flow
    nodes = list(flow.nodes)
    dictionary = dictionary_of(catalogue.dictionary)
    roles = Roles(catalogue, dictionary)
    folder = flow.folder or Path.cwd()
    for key, value in given.items():
        name, _, label = key.rpartition(".")
        copies = [place for place, node in enumerate(nodes) if _is_copy_of(node, name)]
        for place in copies or [roles.place_of(name, flow.nodes, flow.file)]:
            nodes[place] = _set(nodes[place], label, value, folder, roles.pe(nodes[place]), dictionary)
    return replace(flow, nodes=tuple(nodes))


def up_to(flow: Flow, name: str, catalogue: Catalogue) -> Flow:
    """What leads to the node, with no sink, and with that node's rows as the result."""
    roles = Roles(catalogue, dictionary_of(catalogue.dictionary))
    structure, last = Structure(flow), roles.place_of(name, flow.nodes, flow.file)
    needed = {last}
    for place in reversed(structure.order):
        needed.update(link.source for link in structure.entering[place] if place in needed and not link.is_control)
    node = flow.nodes[last]
    if roles.is_sink(node) or roles.operation(node) == "Router":
        node = Node(node.name, "Datastore", "FlowOutput", inputs=node.inputs[:1], line=node.line)
    nodes = (*(flow.nodes[place] for place in sorted(needed - {last})), node)
    edges = (flow.edges[link.edge] for link in structure.links if {link.source, link.target} <= needed)
    names = {kept.name for kept in nodes}
    properties = flow.properties
    if structure.consumers(last):
        # Only the end of a flow has all its goals.
        properties = tuple(trait for trait in properties if trait.ptype != conventions.GOAL)
    return replace(flow, nodes=tuple(_within(kept, names) for kept in nodes), edges=tuple(edges), properties=properties)


def _is_copy_of(node: Node, name: str) -> bool:
    return (conventions.COPY_OF, name) in conventions.assignments(node, conventions.COPY_OF)


def _within(node: Node, names: set[str]) -> Node:
    """The node among just these others. A Router that has lost some of its followers loses their routes."""
    lost_routes = []
    for param in node.params:
        if param.ptype == "route" and conventions.unquote(param.expression.leftop) not in names:
            lost_routes.append(param)
    if lost_routes and any(param.ptype == "default_route" for param in node.params):
        raise InputError(f"--show cannot leave out some of the routes of {node.name}, which has a default one.")
    return replace(node, params=tuple(param for param in node.params if param not in lost_routes))


def _settings_of(node: Node, pe: PE | None, dictionary: Dictionary) -> dict[str, Option | None]:
    """What can be set on the node, by name. Only a PE's own have an Option."""
    operation = dictionary.operation(node.optype)
    if operation is None:
        return {}
    if operation.name == conventions.USER_DEFINED:
        return {option.label: option for option in pe.options} if pe else {}
    settings: dict[str, Option | None] = {}
    for ptype in (*operation.requires, *operation.takes):
        entry = dictionary.entry(ptype, PTYPE)
        if entry and entry.form == "setting":
            settings[entry.name] = None
    if operation.name in _JOINS.values():
        settings["kind"] = None
    return settings


def _set(node: Node, label: str, value: str, folder: Path, pe: PE | None, dictionary: Dictionary) -> Node:
    known = _settings_of(node, pe, dictionary)
    asked = conventions.setting_name(fold(label)) if conventions.FILE_PATH in known else label
    name = next((spelling for spelling in known if fold(spelling) == fold(asked)), None)
    if name is None:
        hint = did_you_mean(near_spellings(label, known)) or f" It has {listing(known) or 'none'}."
        raise InputError(f"{node.name} has no option called {label!r}.{hint}")
    if pe and name not in pe_facts.chosen_settings(node):
        node = replace(node, properties=(*node.properties, pe_facts.choice(name)))
    if option := known[name]:
        return _with_option(node, option, rebase_setting(name, value, Path.cwd(), folder, bool(option.path)))
    if name == "kind":
        if value not in _JOINS:
            raise InputError(f"{node.name}.kind must be inner or left, not {value!r}.")
        return replace(node, optype=_JOINS[value])
    setting = conventions.setting(name, rebase_setting(name, value, Path.cwd(), folder))
    if node.is_operator:
        others = (param for param in node.params if param.ptype != name)
        return replace(node, params=(*others, Param(AGNOSTIC, name, setting.expression)))
    other_properties = (trait for trait in node.properties if conventions.property_name(trait) != name)
    return replace(node, properties=(setting, *other_properties))


def _with_option(node: Node, option: Option, value: str) -> Node:
    if expected := option_misfit(value, option.data_type):
        raise InputError(f"{node.name}.{option.label} must be {expected}, not {value!r}.")

    def stays(given: Param | Trait) -> bool:
        return given.ptype != conventions.OPTION or conventions.unquote(given.expression.leftop) != option.label

    expression = conventions.option_setting(option.label, value, bool(option.path))
    params, properties = tuple(filter(stays, node.params)), tuple(filter(stays, node.properties))
    if node.is_operator:
        return replace(node, params=(*params, Param(AGNOSTIC, conventions.OPTION, expression)), properties=properties)
    return replace(node, properties=(*properties, Trait(conventions.OPTION, expression)))
