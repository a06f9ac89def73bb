"""Seeded damage to valid texts, for the fuzz tests. FLOWKB_FUZZ_RUNS sets how many inputs each test tries."""

import os
import random
import re

_PIECE = re.compile(r"\w+|\s+|.", re.DOTALL)
_AWKWARD = (
    *"()[]{}<>'\"`\\/&;:,.$#@%*=-+|!?\n\t\0é\u202e\ufeff😀²",
    *("", "0", "-1", "1e999", "9" * 30, "NaN", "null", "--", "/*", "${", "]]>", "&#0;", "../", "x" * 300),
)


def mutants(seeds, runs, words=()):
    """Texts that are each one of the seeds with a few pieces dropped, doubled, moved or replaced.

    `words` are further pieces to put in, such as the language's keywords. FLOWKB_FUZZ_SEED gives another series.
    """
    chance = random.Random(int(os.environ.get("FLOWKB_FUZZ_SEED", "0")))
    split = [_PIECE.findall(seed) for seed in seeds]
    for _ in range(int(os.environ.get("FLOWKB_FUZZ_RUNS", runs))):
        pieces = list(chance.choice(split))
        for _ in range(chance.choice((1, 1, 1, 2, 4))):
            start = chance.randrange(len(pieces) + 1)
            end = start + chance.choice((0, 1, 1, 1, 3, 12))
            other = chance.choice(split)
            elsewhere = chance.randrange(len(other))
            pieces[start:end] = chance.choice(
                (
                    [],
                    pieces[start:end] * 2,
                    other[elsewhere : elsewhere + chance.choice((1, 1, 8))],
                    [chance.choice(_AWKWARD)],
                    [chance.choice(words or _AWKWARD)],
                )
            )
        yield "".join(pieces[: chance.randrange(len(pieces) + 1)] if chance.random() < 0.03 else pieces)
