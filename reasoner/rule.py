"""flowkb's own rules: Horn clauses, each in a SPARQL file under `rules/`.

A file opens with a comment whose first line is the sentence that proofs print. Its body has one
triple pattern, FILTER or BIND on each line, so that the patterns can be told apart and reordered.
The well-known prefixes need no declaration. An ASK states a conflict.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from flowkb.kb.vocabulary import PACKAGE, PREFIXES, RDF

_TYPE = f"<{RDF}type>"
_VARIABLE = re.compile(r"\?\w+")


class Atom(NamedTuple):
    """A triple pattern. Each part is a variable, an IRI in brackets, a number, or a property path."""

    subject: str
    predicate: str
    object: str

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def variables(self) -> set[str]:
        return {part for part in self if part.startswith("?")}

    @property
    def is_path(self) -> bool:
        return not self.predicate.startswith(("?", "<"))


class Rule(NamedTuple):
    name: str
    sentence: str
    #: None for a conflict.
    head: Atom | None
    body: tuple[Atom, ...]
    conditions: tuple[str, ...]


@cache
def packaged_rules(folder: str) -> tuple[Rule, ...]:
    paths = sorted((PACKAGE / "reasoner" / "rules" / folder).glob("*.rq"))
    rules = (parse_rule(path.stem, path.read_text(encoding="utf-8")) for path in paths)
    return tuple(map(passing_over_fields, rules) if folder.startswith("owl") else rules)


def parse_rule(name: str, text: str) -> Rule:
    lines = [line.strip() for line in text.splitlines()]
    head = re.search(r"^CONSTRUCT \{ (.*) \}$", text, re.MULTILINE)
    if stray := [line for line in lines if line and not re.match(r"#|CONSTRUCT|WHERE|ASK|FILTER|BIND|}|.* \.$", line)]:
        raise ValueError(f"The rule {name} has a line that is not one pattern, FILTER or BIND: {stray[0]}")
    return Rule(
        name,
        lines[0].removeprefix("# "),
        atom(head[1]) if head else None,
        tuple(atom(line.removesuffix(" .")) for line in lines if line.endswith(" .") and not line.startswith("#")),
        tuple(line for line in lines if line.startswith(("FILTER", "BIND"))),
    )


def atom(pattern: str) -> Atom:
    def expand(part: str) -> str:
        curie = re.fullmatch(r"(\w+):(\w+)", part)
        return _TYPE if part == "a" else f"<{PREFIXES[curie[1]]}{curie[2]}>" if curie else part

    return Atom(*map(expand, pattern.split()))


def passing_over_fields(rule: Rule) -> Rule:
    """The rule, blind to the rdf:type of a parameter or a type variable, which is not class membership."""
    atoms = [*rule.body, *([rule.head] if rule.head else [])]
    members = sorted({each.subject for each in atoms if each.predicate == _TYPE and each.object.startswith("?")})
    guards = (
        f"FILTER (NOT EXISTS {{ [] mlv:parameter {member} }} && "
        f"(!isBlank({member}) || NOT EXISTS {{ [] rdf:type|mlv:genericParameter {member} }}))"
        for member in members
    )
    return rule._replace(conditions=(*rule.conditions, *guards))


def pattern(rule: Rule, recent: Atom | None = None, bound: Iterable[str] = ()) -> str:
    """The body as a graph pattern with a fixed join order, each filter as early as it can be.

    The `recent` atom comes first, and matches in the named graphs only. Variables in `bound` will
    have values from outside. With neither, the order is that of the file.
    """
    known = set(bound)
    atoms, conditions = list(rule.body), list(rule.conditions)
    text = ""
    while atoms:
        if not text and recent:
            chosen, clause = recent, f"GRAPH ?_recent {{ {recent} }}"
        else:
            chosen = min(atoms, key=lambda each: _freedom(each, known)) if recent or bound else atoms[0]
            clause = str(chosen)
        atoms.remove(chosen)
        known |= chosen.variables
        text = f"{text} LATERAL {{ {clause} }}" if text else clause
        ready = [each for each in conditions if not atoms or known.issuperset(_VARIABLE.findall(each))]
        if ready:
            conditions = [each for each in conditions if each not in ready]
            text = f"{{ {text} {' '.join(ready)} }}"
    return text


def _freedom(candidate: Atom, known: set[str]) -> tuple[bool, bool, int]:
    free = candidate.variables - known
    return free == candidate.variables, candidate.predicate in free, len(free)
