"""Seeded damage to the structure of a document, which leaves its syntax whole."""

import copy
import json
import os
import random

from pyoxigraph import Literal, RdfFormat, Triple, parse, serialize

from flowkb.kb.xlm.markup import Tag, markup, parse_markup

#: Text that must stay text wherever it is written.
AWKWARD = (
    *("it's", 'say "hi"', "<script>alert(1)</script>", "'; --", "=1+1", "two\nlines", "a\tb\rc", "]]>", "a\\", "\\N"),
    *("😀", "\u202eright", "\x85\x9b31m", "a\u2028b", "{?name}", "{first}", "${X}", "&amp;", "<<( a", "_:b .\n"),
)
_VALUES = (*AWKWARD, "", " ", "0", "-1", "007", "²", "9" * 5000, "1e999", "N", "true", ":=", "$$ $1 + $9", "a<b<c>")


def _series(seeds, runs):
    chance = random.Random(int(os.environ.get("FLOWKB_FUZZ_SEED", "0")))
    for _ in range(int(os.environ.get("FLOWKB_FUZZ_RUNS", runs))):
        yield chance, copy.deepcopy(chance.choice(seeds)), range(chance.choice((1, 1, 2, 3, 8)))


def reshaped_xml(seeds, runs, words=()):
    """Each has a few elements dropped, doubled, swapped, emptied or renamed, or their text changed."""

    def places(tag):
        for place, child in enumerate(tag.content):
            if isinstance(child, Tag):
                yield tag.content, place
                yield from places(child)

    for chance, root, changes in _series([parse_markup(seed, "seed") for seed in seeds], runs):
        for _ in changes:
            found = list(places(root)) or [([root], 0)]
            (content, place), (elsewhere, there) = chance.choices(found, k=2)
            tag, other = content[place], copy.deepcopy(elsewhere[there])
            alike = chance.choice([each[at] for each, at in found if each[at].name == tag.name])
            content[place : place + 1] = chance.choice(
                (
                    *([], [tag, copy.deepcopy(tag)], [other], [copy.deepcopy(alike)], [Tag(tag.name)]),
                    *([Tag(other.name, {}, tag.content)], [Tag(tag.name, {"note": " "}, [*tag.content, other, "x"])]),
                    *([Tag(tag.name, {}, [chance.choice(each)])] for each in (_VALUES, words or _VALUES) * 2),
                )
            )
        yield markup(root)


def reshaped_json(seeds, runs, words=()):
    """The same for members and items, which may also become values of another kind."""

    def places(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    for chance, root, changes in _series([json.loads(seed) for seed in seeds], runs):
        for _ in changes:
            (holder, key), (elsewhere, there) = chance.choices(list(places(root)) or [([0], 0)], k=2)
            text = chance.choice(chance.choice(((*_VALUES, "\ud83d", "\0"), words or _VALUES)))
            value = holder.pop(key)
            other = copy.deepcopy(value if elsewhere is holder else elsewhere[there])
            new = chance.choice((value, other, other, text, text, text, None, True, 1.5, [], {}, [value, value]))
            if chance.random() < 0.15:
                continue
            if isinstance(holder, list):
                holder[key:key] = [new, *[copy.deepcopy(value)] * (chance.random() < 0.3)]
            else:
                holder[chance.choice((key, key, key, key, str(there), text))] = json.loads(json.dumps(new))
        yield json.dumps(root)


def reshaped_rdf(seeds, runs, words=()):
    """The same for triples and their terms. Seeds are Turtle, and so is each result."""
    graphs = [[tuple(quad.triple) for quad in parse(seed, RdfFormat.TURTLE, base_iri="urn:x:")] for seed in seeds]
    terms = [each.subject for each in parse("".join(f"{w} a 1 ." for w in words), RdfFormat.TURTLE)]
    for chance, number, changes in _series(range(len(graphs)), runs):
        triples = list(graphs[number])
        for _ in changes:
            place, other = chance.randrange(len(triples)), chance.choice(triples)
            subject, predicate, value = old = triples[place]
            named = chance.choice(terms or [other[1]])
            alike = chance.choice([each[2] for each in triples if each[1] == predicate])
            values = (other[0], other[2], alike, subject, named, Literal(chance.choice(_VALUES)), Triple(*other))
            new = chance.choice(
                (
                    *((subject, predicate, each) for each in values),
                    *((subject, other[1], value), (subject, named, value), (subject, named, other[0])),
                    (other[0], predicate, value),
                )
            )
            triples[place : place + 1] = chance.choice(([], [new], [new], [old, new]))
        yield serialize((Triple(*each) for each in triples), format=RdfFormat.N_TRIPLES).decode()
