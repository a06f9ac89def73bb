"""What a solution means, in a sentence.

    SUM(revenue) over the rows of lineitem, by the nation_name of its orders' customer's nation

Two solutions have the same sentence only if they mean the same, so a way is told with every table that it passes, and
with the field that it leaves a table by wherever another would have led to the same table.
"""

from functools import cache

from flowkb.kb.errors import listing
from flowkb.kb.expressions.model import Name, Term, balanced
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.solution import Part, Rollup, SeriesPart, Solution
from flowkb.planner.ways.derivations import meaning_of
from flowkb.planner.ways.model import WayStep, WayValue
from flowkb.reasoner.subsumption import Subsumption


def rows_text(part: Part) -> str:
    """The part's totals, and the rows that they are over."""
    rows = listing(home.producer.name for home in part.homes)
    if not part.totals:
        return f"A row for each of {rows}"
    return f"{listing(map(question_text, part.totals))} over the rows of {rows}"


class Wording:
    """With `names_every_field`, a field is named even where no other could stand in its place."""

    def __init__(self, subsumption: Subsumption, names_every_field: bool = False) -> None:
        self._names_every_field = names_every_field
        self._can_be_equal = cache(subsumption.can_be_equal)

    def sentence(self, solution: Solution) -> str:
        clauses = []
        for part in solution.parts:
            if isinstance(part, Rollup):
                totals = listing(map(question_text, part.totals))
                clauses.append(f"{totals}, from {self.sentence(part.inner)}")
            elif isinstance(part, SeriesPart):
                clauses.append(self._series_clause(part))
            else:
                clauses.append(self._clause(solution, part))
        return "; and ".join(clauses)

    def _series_clause(self, part: SeriesPart) -> str:
        text = listing(map(question_text, part.totals))
        if part.timing.time_groups:
            text += f" for each {listing(map(question_text, part.timing.time_groups))}"
        rows: list[Solution] = []
        for base in part.base_parts():
            rows += filter(None, [base.rows, base.earlier_rows])
        return f"{text}, from {', and from '.join(dict.fromkeys(map(self.sentence, rows)))}"

    def _clause(self, solution: Solution, part: Part) -> str:
        groups = solution.terms.groups
        text = rows_text(part)
        if groups:
            keys = listing(self._term_text(group, part) for group in groups)
            text += f", by {keys}" if part.totals else f", with {keys}"
        if part.conditions:
            text += ", where " + question_text(balanced("AND", part.conditions))

        told = {group.name for group in groups if isinstance(group, Name)}
        remarks = []
        for label, value in part.values.items():
            if label not in told and (origin := self._origin(value)):
                remarks.append(f"{label} is that of {origin}")
        for call, inner in part.subtotals.items():
            remarks.append(f"{question_text(call)} is {self.sentence(inner)}")
        for row, inner in part.cleared.items():
            remarks.append(f"{row.producer.name} takes {self.sentence(inner)}")
        return f"{text} ({'; '.join(remarks)})" if remarks else text

    def _term_text(self, term: Term, part: Part) -> str:
        if not isinstance(term, Name):
            return question_text(term)
        origin = self._origin(part.values[term.name])
        return f"the {term.name.partition('@')[0]} of {origin}" if origin else f"its {term.name}"

    def _origin(self, value: WayValue) -> str:
        """Where a value is from. It is empty for one that is plainly the starting row's own."""
        stored, twin = meaning_of(value)
        places = []
        for field in sorted(stored, key=lambda field: (field.step.number, field.label)):
            place = self._row_text(field.step)
            if self._has_rival(field):
                place = f"{field.label} in {place}" if place else f"its {field.label}"
            places.append(place or "the row")
        origin = listing(dict.fromkeys(places)) if set(places) != {"the row"} else ""
        if twin and not value.is_stored:
            return f"{origin or 'the row'}, as {value.label}"
        return origin

    def _row_text(self, row: WayStep) -> str:
        """The likes of `its customer's nation` and `the towns by from of its trips`. Nothing for the starting row."""
        if row.kind == "start":
            return ""
        text = row.producer.name
        earlier = dict.fromkeys(value.step.row for value in row.arguments)
        # A key that is put together from several rows is told field by field, after the table.
        joined = row.far if len(earlier) > 1 else (*row.arguments, *row.far)
        telling = [value for value in joined if self._has_rival(value) or not value.is_stored]
        if len(earlier) == 1 and self._has_other_join(row):
            telling = list(joined)
        if telling:
            text += f" by {listing(dict.fromkeys(map(self._key_text, telling)))}"
        if len(earlier) > 1:
            return f"the {text} for {listing(map(self._field_text, row.arguments))}"
        owner = listing(filter(None, map(self._row_text, earlier)))
        if not owner:
            return f"its {text}"
        if " by " in owner or " for " in owner:
            return f"the {text} of {owner}"
        return f"{owner}' {text}" if owner.endswith("s") else f"{owner}'s {text}"

    def _field_text(self, value: WayValue) -> str:
        """The likes of `its product_id` and `the store_id of its orders`."""
        place = self._row_text(value.step.row)
        return f"the {self._key_text(value)} of {place}" if place else f"its {self._key_text(value)}"

    def _key_text(self, value: WayValue) -> str:
        stored, _ = meaning_of(value)
        return listing(sorted(field.label for field in stored))

    def _has_other_join(self, row: WayStep) -> bool:
        """Whether the row's table and the one before it match on another key, as when each refers to the other."""
        near = [value for value in row.arguments[0].step.row.values if value not in row.arguments]
        far = [value for value in row.values if value.label not in row.joined_labels]
        for one_side, other_side in ((near, far), (far, near)):
            for key_field in filter(_is_in_a_key, one_side):
                if any(self._can_be_equal(key_field.type, value.type) for value in other_side):
                    return True
        return False

    def _has_rival(self, value: WayValue) -> bool:
        """Whether another field of the same step could stand in its place."""
        if self._names_every_field:
            return True
        return any(other != value and self._can_be_equal(other.type, value.type) for other in value.step.values)


def _is_in_a_key(value: WayValue) -> bool:
    return any(value.label in key for key in value.step.producer.keys)
