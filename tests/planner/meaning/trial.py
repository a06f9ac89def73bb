"""Puts a question to flowkb, and holds what comes back against the definition."""

import random

import flowkb
from flowkb.api.rival_plans import plans_to_choose_from
from tests.planner.meaning.definition import TooManyReadingsError, meanings
from tests.planner.meaning.questions import QuestionMaker
from tests.planner.meaning.schemas import random_schema, schema_text, write_catalogue
from tests.planner.meaning.ways import UndefinedError, forget_ways
from tests.support.tables import plain

#: Of the plans that are offered for one question, so many are run.
MOST_PLANS_RUN = 2


class Trial:
    """One random schema, registered in a folder. In every other thousand, two tables refer to each other."""

    def __init__(self, seed, folder, connection=None):
        forget_ways()
        self.seed = seed
        self.tables = tuple(random_schema(random.Random(seed), has_cycle=seed % 2000 >= 1000))
        self.store = flowkb.init_store(folder / ".kb")
        flowkb.register(self.store, write_catalogue(self.tables, folder, connection))

    def question(self, number):
        return QuestionMaker(random.Random(f"{self.seed} {number}"), self.tables).question()

    def on_duckdb(self, flow):
        return flowkb.run(self.store, flow, counts=False)

    def check(self, number, run=None):
        """What became of a question: answered, asked, refused, undefined or skipped. `run` gives a flow's rows."""
        question = self.question(number)
        try:
            return self._check(question, run or self.on_duckdb)
        except Exception as error:
            error.add_note(f"Question {number} of schema {self.seed}: {question.arguments()}")
            error.add_note(schema_text(self.tables))
            raise

    def _check(self, question, run):
        try:
            meant = meanings(self.tables, question)
        except TooManyReadingsError:
            return "skipped"
        except UndefinedError:
            meant = None

        answer = plans_to_choose_from(self.store, **question.arguments())
        if not meant:
            if len(answer.plans) == 1:
                self._rows(question, answer.plans[0], run)
            return "undefined"

        allowed = [reading for reading in meant.readings if question.allow_overlap or not reading.may_overlap]
        if not answer.plans:
            may_refuse = not allowed or (meant.may_ask and len(allowed) < len(meant.readings))
            assert may_refuse, f"It was refused: {answer.reasons}"
            return "refused"

        is_asked = len(answer.plans) > 1
        offered = [plan.meaning for plan in answer.plans]
        assert meant.may_ask or not is_asked, f"It has one meaning, but was asked back: {offered}"
        assert is_asked or not meant.must_ask, f"It has several meanings, but was answered: {offered}"
        if any("= " in condition.template for condition in question.conditions):
            # An equality can complete a key, or leave one group, and then nothing overlaps.
            allowed = [reading for reading in meant.readings if question.allow_overlap or not reading.overlaps]

        expected = [plain(reading.rows, ordered=bool(question.order)) for reading in allowed]
        for plan in random.Random(0).sample(answer.plans, min(len(answer.plans), MOST_PLANS_RUN)):
            rows = self._rows(question, plan, run)
            assert rows in expected, f"Other rows for {plan.meaning}:\n{rows}\nnot\n{expected[:3]}"
            if is_asked:
                self._check_roles(question, plan, rows)
        return "asked" if is_asked else "answered"

    def _rows(self, question, plan, run):
        try:
            flow = flowkb.assemble(plan)
        except flowkb.MeaningError:
            (picked,) = flowkb.plan(self.store, **question.arguments(), pick=plan.id).plans
            flow = flowkb.assemble(picked)
        # A run trusts a flow that has just been assembled.
        assert flowkb.validate(self.store, flow).conforms
        return plain(run(flow), ordered=bool(question.order))

    def _check_roles(self, question, plan, rows):
        """What a plan says to write leads to that plan's rows."""
        if not plan.roles:
            return
        answer = plans_to_choose_from(self.store, **question.arguments(plan.roles))
        assert answer.plans, f"The roles {plan.roles} leave no plan for {plan.meaning}"
        if len(answer.plans) > 1:
            # Some ways have no spelling, and only --pick chooses them.
            return
        with_roles = plain(self.on_duckdb(flowkb.assemble(answer.plans[0])), ordered=bool(question.order))
        assert with_roles == rows, f"The roles {plan.roles} give other rows than {plan.meaning}"
