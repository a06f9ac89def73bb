"""Every plan of a world up to some cost, by trying every step on every branch and joining every pair.

It follows the definition of a plan word for word, and imports nothing of flowkb.
"""

from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

from tests.support.worlds import ID, type_name

DEEPEST = 3
NONE = frozenset()


class Branch(NamedTuple):
    steps: tuple = ()
    #: Pairs of a type and the --via constraints behind it.
    fields: frozenset = NONE
    ports: frozenset = NONE
    key_via: frozenset = NONE
    starts: frozenset = NONE


class BruteForce:
    def __init__(self, world, question):
        self.world = world
        self.question = question
        self.functions = [each for each in world.functions if not self.satisfies(each, question["avoid"])]

    def plans(self, most):
        """The cost of each multiset of steps that is a plan and holds no other."""
        by_cost = defaultdict(set)
        if have := self.question["have"]:
            by_cost[0].add(Branch(fields=frozenset((each, NONE) for each in have), starts=frozenset(["have"])))
        for function in (each for each in self.functions if each.ports and not each.inputs):
            by_cost[function.cost].update(self.take(Branch(starts=frozenset([function.name])), function))
        found = {}
        for cost in range(most + 1):
            for left in range(cost):
                pairs = product(by_cost[left], by_cost[cost - 1 - left]) if left <= cost - 1 - left else ()
                by_cost[cost].update([joined for pair in pairs for joined in self.join(*pair)])
            for branch in by_cost[cost]:
                found |= {steps: cost + extra for steps, extra in self.end(branch) if cost + extra <= most}
                for function in (each for each in self.functions if each.ports and each.inputs):
                    if cost + function.cost <= most:
                        by_cost[cost + function.cost].update(self.take(branch, function))
        counted = {steps: Counter(steps) for steps in found}
        return {steps: cost for steps, cost in found.items() if not any(o < counted[steps] for o in counted.values())}

    def above(self, name):
        return {name}.union(*map(self.above, self.world.parents.get(name, ())))

    def satisfies(self, function, names):
        return frozenset(names) & {function.name, *(self.above(function.operation) if function.operation else ())}

    def simplest(self, type_):
        members = {each if isinstance(each, str) else ("box", self.simplest(each[1])) for each in type_}
        return frozenset(m for m in members if not any(o != m and self.match({o}, {m}, None) for o in members))

    def match(self, field, pattern, taken):
        """Each type that the variable has once the field meets the pattern; [] if it does not."""
        results = [taken]
        for wanted in pattern:
            if isinstance(wanted, str):
                results *= any(isinstance(each, str) and wanted in self.above(each) for each in field)
            elif wanted[0] == "box":
                boxes = [each[1] for each in self.simplest(field) if not isinstance(each, str)]
                results = [
                    after for before in results for inner in boxes for after in self.match(inner, wanted[1], before)
                ]
            else:
                mine = self.simplest(field)
                results = [mine for before in results if before in (None, mine) and self.match(field, wanted[1], None)]
        return results

    def ways(self, branch, inputs, own):
        ways = {(None, own)}
        for alternatives in inputs:
            ways = {
                (after, via | behind)
                for (before, via), (field, behind), pattern in product(ways, branch.fields, alternatives)
                for after in self.match(field, pattern, before)
            }
        return ways

    def bound(self, type_, taken):
        parts = (
            {each} if isinstance(each, str) else taken if each[0] == "T" else {("box", self.bound(each[1], taken))}
            for each in type_
        )
        return frozenset().union(*parts)

    def depth(self, type_):
        return max((0 if isinstance(each, str) else 1 + self.depth(each[1]) for each in type_), default=0)

    def take(self, branch, function):
        fields, ports = (NONE, NONE) if function.clears else (branch.fields, branch.ports)
        for taken, via in self.ways(branch, function.inputs, self.satisfies(function, self.question["via"])):
            for number, port in enumerate(function.ports, 1):
                if any(name == function.name and other != number for name, other in ports):
                    continue
                step = f"{function.name}{f'<{type_name(taken)}>' if taken else ''}/{number}"
                for outputs in product(*port):
                    added = {(self.bound(each, taken), via) for each in outputs}
                    if (function.clears or not added <= fields) and all(self.depth(t) <= DEEPEST for t, _ in added):
                        steps = tuple(sorted((*branch.steps, step)))
                        used = ports | {(function.name, number)} if len(function.ports) > 1 else ports
                        yield branch._replace(steps=steps, fields=fields | added, ports=used)

    def join(self, left, right):
        def keys(branch):
            return [(n, via) for t, via in branch.fields for n in t if isinstance(n, str) and ID in self.above(n)]

        for (one, via), (other, other_via) in product(keys(left), keys(right)):
            if (
                one in self.above(other)
                or other in self.above(one)
                or self.above(one) & self.above(other) & self.world.joinable
            ):
                steps = tuple(sorted((*left.steps, *right.steps, "join/1")))
                key_via = left.key_via | right.key_via | via | other_via
                yield Branch(
                    steps, left.fields | right.fields, left.ports | right.ports, key_via, left.starts | right.starts
                )

    def end(self, branch):
        question = self.question
        sink = self.world.functions[-1] if question["sink"] else None
        started = {question["source"], "have" if question["have"] else None} - {None} <= branch.starts
        inputs = [[each] for each in question["goal"]] + (sink.inputs if sink else [])
        if started and any(via == set(question["via"]) for _, via in self.ways(branch, inputs, branch.key_via)):
            yield (tuple(sorted((*branch.steps, "sink/1"))), sink.cost) if sink else (branch.steps, 0)
