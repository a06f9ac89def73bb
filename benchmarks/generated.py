"""Seeded catalogues of given size and density, as Turtle."""

import random
from dataclasses import dataclass

from flowkb.kb.vocabulary import PREFIXES

HEADER = "".join(f"@prefix {p}: <{iri}> .\n" for p, iri in {**PREFIXES, "": "https://example.org/made#"}.items())


@dataclass(frozen=True)
class Made:
    turtle: str
    #: The flags of some `kb plan` commands.
    questions: list[str]
    #: Goals from two tables that share a key, which are as near in a large catalogue as in a small one.
    near_questions: tuple[str, ...] = ()


def pe(name: str, inputs: list[str], outputs: list[str]) -> str:
    parts = [f":{name} a mlv:pe"]
    for predicate, types in (("mlv:input", inputs), ("mlv:output", outputs)):
        if types:
            parameters = " , ".join(f'[ rdfs:label "{predicate[4]}{n}" ; a {t} ]' for n, t in enumerate(types))
            parts.append(f"{predicate} [ mlv:parameter {parameters} ]")
    return " ; ".join(parts) + " .\n"


def warehouse(pes: int, keys: int, types: int, goals: int) -> Made:
    """A tenth of the PEs are tables with two keys each, a twentieth are generic, and all are reachable.

    Fewer keys and types for the same PEs make it denser: more ways to join, and to get each type.
    """
    chance = random.Random(pes + keys + types)
    lines = [HEADER, ":link a mlv:genericType .\n"]
    lines += (f":k{n} a mlv:type ; mlv:parent type:identifier .\n" for n in range(keys))
    lines += (f":family{n} a mlv:type .\n" for n in range(types // 8 + 1))
    lines += (f":t{n} a mlv:type ; mlv:parent :family{n // 8} .\n" for n in range(types))

    def link(argument: str) -> str:
        return f"[ mlv:parent :link ; mlv:genericParameter {argument} ]"

    given: list[int] = []
    linked: list[int] = []
    near: list[str] = []
    for n in range(pes // 10):
        columns, target = chance.sample(range(types), 3), chance.randrange(types)
        # Each table shares a key with an earlier one, so all can be joined.
        shared = chance.randrange(min(n + 1, keys))
        own = [f":k{(n + 1) % keys}", f":k{shared}"]
        near += [f"--goal t{columns[0]},t{given[3 * (shared - 1)]}"] if shared else []
        lines.append(pe(f"table{n}", [], [*own, *(f":t{t}" for t in columns), link(f":t{target}")]))
        given += columns
        linked.append(target)
    for n, target in enumerate(linked[: pes // 20]):
        lines.append(f"_:v{n} a :family{target // 8} .\n" + pe(f"fetch{n}", [link(f"_:v{n}")], [f"_:v{n}"]))
        given.append(target)
    for n in range(pes - pes // 10 - pes // 20):
        inputs, output = chance.sample(given, chance.choice([1, 1, 1, 2])), chance.randrange(types)
        lines.append(pe(f"step{n}", [f":t{t}" for t in inputs], [f":t{output}"]))
        given.append(output)
    asked = (",".join(f"t{t}" for t in chance.sample(sorted(set(given)), goals)) for _ in range(5))
    return Made("".join(lines), [f"--goal {goal}" for goal in asked], tuple(near[-5:]))


def services(seed: int, pes: int = 8000, layers: int = 12, width: int = 40) -> Made:
    """Like WSC-08's largest set, but with several times its reachable services, each different from the rest."""
    chance = random.Random(seed)
    level = [[f":c{layer}_{n}" for n in range(width // 2)] for layer in range(layers + 1)]
    noise = [f":n{n}" for n in range(pes)]
    lines = [HEADER, *(f"{name} a mlv:type .\n" for names in (*level, noise) for name in names)]
    for layer in range(layers):
        for n in range(width):
            outputs = [level[layer + 1][n // 2], *chance.sample(level[layer + 1], 3), *chance.sample(noise[::2], 2)]
            lines.append(pe(f"s{layer}_{n}", chance.sample(level[layer], 3), outputs))
    lines += (
        pe(f"idle{n}", chance.sample(noise, 4) + noise[1:2], chance.sample(noise, 5))
        for n in range(pes - layers * width)
    )
    have, goal = (",".join(name[1:] for name in names) for names in (level[0], level[-1][:4]))
    return Made("".join(lines), [f"--have {have} --goal {goal}"])


def beside_the_standard_catalogue(pes: int) -> Made:
    """PEs that are all reachable from the standard sources, and the paper's eight queries."""
    chance = random.Random(pes)
    standard = ["image", "title", "timestamp", "msisdn", "ipaddress", "latitude", "person", "emailaddress"]
    given = [f"type:{name}" for name in standard]
    lines = [HEADER]
    for n in range(pes):
        # One in twenty leads back to a standard type, and so offers other ways to the goals.
        outputs = [f":t{n}", *([chance.choice(given[: len(standard)])] if n % 20 == 19 else [])]
        lines.append(f":t{n} a mlv:type .\n" + pe(f"extra{n}", [chance.choice(given)], outputs))
        given.append(f":t{n}")
    studies = [
        ("image,fft2d", "HDFS", "Flickr"),
        ("person,emailaddress", "Accumulo", "Flickr"),
        ("msisdn,tower_latitude,tower_longitude", "GoogleMaps", "CDR"),
        ("ipaddress,cluster_latitude,cluster_longitude", "GoogleMaps", "Netflow"),
    ]
    asked = [
        f"--goal {goal} --sink {sink}{bound}" for goal, sink, source in studies for bound in (f" --source {source}", "")
    ]
    return Made("".join(lines), asked)
