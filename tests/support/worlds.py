"""Small random catalogues, as plain data for the brute-force search and as Turtle for flowkb.

A type is a frozenset of members. A member is a name, `("box", type)`, or `("T", bound)` for the variable.
"""

import random
from dataclasses import dataclass, field

ID = "type:identifier"


@dataclass
class Function:
    name: str
    #: Each input and output is a list of alternative types.
    inputs: list
    ports: list
    cost: int = 1
    clears: bool = False
    holistic: bool = False
    operation: str | None = None


@dataclass
class World:
    parents: dict
    joinable: set
    functions: list
    questions: list = field(default_factory=list)


def named(*names):
    return frozenset(names)


def box(argument):
    return frozenset([("box", argument)])


def random_world(seed):
    chance = random.Random(seed)
    plain, keys = [f"t{n}" for n in range(6)], ["k0", "k1", "k2", "k3"]
    parents = {name: chance.sample(plain[:n], min(n, chance.choice([0, 0, 1, 1, 2]))) for n, name in enumerate(plain)}
    parents |= {"k0": [ID], "k1": [ID], "k2": ["k0"], "k3": [chance.choice(["k0", ID])], "op": [], "op1": ["op"]}
    generic = chance.random() < 0.4

    # In a bare world no source is ever joined to itself, which the search makes use of.
    bare = seed % 4 > 1

    def some_type(key_share):
        if chance.random() < key_share:
            return named(chance.choice(keys))
        if generic and chance.random() < 0.3:
            return box(named(chance.choice(plain)))
        return named(*chance.sample(plain, chance.choice([1, 1, 1, 1, 2])))

    def parameters(count, key_share):
        return [
            [some_type(key_share) for _ in range(1 if bare else chance.choice([1, 1, 1, 1, 2]))] for _ in range(count)
        ]

    def ports(most, key_share):
        return [
            parameters(chance.randint(1, most), key_share) for _ in range(1 if bare else chance.choice([1, 1, 1, 1, 2]))
        ]

    functions = [
        Function(f"s{n}", [], ports(3, 0.2 if bare else 0.45), chance.choice([1, 1, 2]))
        for n in range(chance.randint(1, 3))
    ]
    for n in range(chance.randint(3, 6)):
        inputs, outputs = parameters(chance.choice([1, 1, 2]), 0.1), ports(2, 0.5 if bare else 0.25)
        if generic and chance.random() < 0.4:
            variable = frozenset([("T", named(chance.choice(plain)))])
            taken, given = chance.choice(
                [
                    (box(variable), variable),
                    (variable, box(variable)),
                    (variable, variable | named(chance.choice(plain))),
                ]
            )
            inputs, outputs = [[taken], *([[variable]] if chance.random() < 0.2 else [])], [[[given]]]
        flags = (chance.random() < 0.15 and not bare, chance.random() < 0.15)
        functions.append(
            Function(f"f{n}", inputs, outputs, chance.choice([1, 1, 2]), *flags, chance.choice([None, "op1"]))
        )
    functions.append(Function("sink", parameters(chance.choice([0, 1]), 0), []))
    world = World(parents, {"k0"} if chance.random() < 0.3 else set(), functions)

    def perhaps(share, options):
        return chance.sample(options, chance.choice([1, 1, 2])) if chance.random() < share else []

    steps = [each.name for each in functions if each.name.startswith("f")] + ["op"]
    for _ in range(8):
        world.questions.append(
            {
                "goal": [some_type(0.1) for _ in range(chance.choice([1, 2, 2, 3]))],
                "have": [some_type(0.4) for _ in range(2)] if chance.random() < 0.25 else [],
                "source": "s0" if chance.random() < 0.25 else None,
                "sink": "sink" if chance.random() < 0.2 else None,
                "via": perhaps(0.25, steps),
                "avoid": perhaps(0.1, steps),
            }
        )
    return world


def type_name(type_):
    return "&".join(sorted(member if isinstance(member, str) else f"box<{type_name(member[1])}>" for member in type_))


def to_turtle(world):
    lines = ["ex:box a mlv:genericType ."]
    for name, parents in world.parents.items():
        lines.append(f"ex:{name} a mlv:type .")
        lines += (f"ex:{name} mlv:parent {parent if parent == ID else f'ex:{parent}'} ." for parent in parents)
    lines += (f"ex:{name} fk:joinable true ." for name in world.joinable)
    for function in world.functions:
        lines += _function(function)
    return "\n".join(lines)


def _function(function):
    lines = []

    def member(each):
        if isinstance(each, str):
            return f"ex:{each}"
        if each[0] == "box":
            return f"[ mlv:parent ex:box ; mlv:genericParameter {one(each[1])} ]"
        lines.append(f"_:{function.name} a {one(each[1])} .")
        return f"_:{function.name}"

    def one(type_):
        members = sorted(map(member, type_))
        return members[0] if len(members) == 1 else f"[ owl:intersectionOf ( {' '.join(members)} ) ]"

    def port(parameters, any_of):
        written = (
            " , ".join(sorted(map(member, types[0])))
            if len(types) == 1
            else f"[ {any_of} ( {' '.join(map(one, types))} ) ]"
            for types in parameters
        )
        return "[ mlv:parameter " + " , ".join(f'[ rdfs:label "p{n}" ; a {t} ]' for n, t in enumerate(written)) + " ]"

    parts = [f"ex:{function.name} a mlv:pe", f"fk:cost {function.cost}"]
    parts += [f"mlv:input {port(function.inputs, 'owl:unionOf')}"] if function.inputs else []
    parts += [f"mlv:output {port(each, 'fk:choiceOf')}" for each in function.ports] or ["fk:sink true"]
    parts += [f"fk:{flag} true" for flag in ("clears", "holistic") if getattr(function, flag)]
    parts += [f"fk:operation ex:{function.operation}"] if function.operation else []
    return [*lines, " ; ".join(parts) + " ."]
