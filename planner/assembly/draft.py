"""A plan with as much bound and set as the user has said."""

from collections.abc import Mapping
from typing import NamedTuple

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.names import Names
from flowkb.kb.errors import InputError
from flowkb.planner.assembly.outline import Socket, Stage, outline
from flowkb.planner.assembly.settings import read_binding, read_option
from flowkb.planner.assembly.wiring import Wirer, Wiring
from flowkb.planner.request import Recipe, Request
from flowkb.reasoner.subsumption import Subsumption


class Draft(NamedTuple):
    stages: list[Stage]
    wiring: Wiring
    options: dict[Socket, str]
    #: The settings that do not apply to this plan, by flag and key, each with the cause.
    refused: dict[tuple[str, str], InputError]


def draft(
    recipe: Recipe,
    request: Request,
    catalogue: Catalogue,
    subsumption: Subsumption,
    names: Names,
    bind: Mapping[str, str],
    options: Mapping[str, str],
) -> Draft:
    stages = outline(recipe, request, subsumption)
    wirer = Wirer(stages, catalogue, subsumption, request.via)
    values: dict[Socket, str] = {}
    refused: dict[tuple[str, str], InputError] = {}
    for flag, settings in (("bind", bind), ("set", options)):
        for key, value in settings.items():
            try:
                if flag == "bind":
                    wirer.insist(*read_binding(stages, names, key, value))
                else:
                    values.update([read_option(stages, catalogue, names, key, value)])
            except InputError as error:
                refused[flag, key] = error
    return Draft(stages, wirer.wire(), values, refused)
