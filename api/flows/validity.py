"""Making sure that a flow is valid before it is run, translated or rewritten.

A flow that `assemble` has just made need not be validated against the catalogue that it was planned in. It is
*trusted*, by its identity. Flows never change, so an edited one is another object, and so is one that is read from
a file.
"""

import weakref
from typing import TYPE_CHECKING

from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.model import Catalogue

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow

#: The catalogue of each trusted flow, by the flow's `id`, for as long as the flow lives.
_planned_in: dict[int, Catalogue] = {}


def trust(flow: "Flow", catalogue: Catalogue) -> None:
    """Note that the flow meets flowkb's own shapes and checks in this catalogue."""
    _planned_in[id(flow)] = catalogue
    weakref.finalize(flow, _planned_in.pop, id(flow))


def require_valid(store: Store, flow: "Flow", message: str) -> None:
    """Raise a ValidationError with this message and the findings, unless the flow is valid."""
    catalogue = current_snapshot(store).catalogue
    # The planner knows nothing of the user's shapes.
    has_policies = any(source.has_shapes for source in catalogue.sources)
    if _planned_in.get(id(flow)) is catalogue and not has_policies:
        return

    # Validation imports an RDF library, which a trusted flow should not wait for.
    from flowkb.api.validation import validate
    from flowkb.kb.findings import ValidationError

    report = validate(store, flow)
    if not report.conforms:
        raise ValidationError(message, report)
