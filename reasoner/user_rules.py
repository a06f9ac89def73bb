"""Forward rules that users register: any SPARQL CONSTRUCT, one in a file."""

import re
from itertools import islice

from pyoxigraph import Quad, QueryTriples, Store

from flowkb.kb.errors import InputError
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.brackets import code_only
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import Capped, as_bytes
from flowkb.kb.sparql.user_query import evaluate, mentions, prefixes_for
from flowkb.reasoner.closure import Closure

#: How many ways the patterns of a rule may match.
MOST_MATCHES = 5_000_000
#: How many triples a rule may add, and how many bytes they may be.
MOST_TRIPLES = 1_000_000
MOST_BYTES = 300_000_000
#: For a rule that makes new blank nodes or values, the rounds and the bytes of one triple. Any other has a fixpoint.
MOST_ROUNDS = 250
LONGEST_TRIPLE = 100_000


class UserRule:
    """A rule, and how much it has added so far."""

    def __init__(self, document: Document, graph: Store, prefixes: Prefixes) -> None:
        self.file = document.source.shown
        self.text = document.text
        self.prefixes = prefixes_for(self.text, graph, prefixes, self.file)
        code = code_only(self.text)
        is_construct = isinstance(evaluate(Store(), self.text, self.prefixes, self.file), QueryTriples)
        if not is_construct or not (keyword := re.search(r"(?<![\w?$:])CONSTRUCT\b\s*", code, re.IGNORECASE)):
            raise InputError("a rule is a CONSTRUCT query. To run any other, use `kb query --file`.", self.file)
        if dataset := re.search(r"(?<![\w?$:-])(FROM|GRAPH)\b(?![:-])", code, re.IGNORECASE):
            cause = f"a rule sees all triples as one graph, so it cannot use {dataset[1].upper()}."
            raise InputError(cause, self.file, code.count("\n", 0, dataset.start()) + 1)
        end = code.index("}", keyword.end()) + 1 if code.startswith("{", keyword.end()) else keyword.end()
        prologue, body = self.text[: keyword.start()], self.text[end:]
        #: The rule's solutions, from which proofs take its premises.
        self.select = f"{prologue}SELECT * {body}"
        self._matches_too_often = f"{prologue}ASK {{ {{ SELECT * {body}\n}} }} OFFSET {MOST_MATCHES}"
        self._invents = bool(re.search(r"\[|\(|_:", code[keyword.end() : end]) or re.search(r"(?i)\bAS\s*[?$]", code))
        self.has_negation = bool(re.search(r"(?i)\b(?:NOT\s+EXISTS|MINUS|BOUND|GROUP\s+BY|COUNT)\b|!\s*EXISTS", code))
        self.reads_pairs = mentions(self.text, "canFeed")
        self.reads_compatibility = self.reads_pairs or mentions(self.text, "provides", "needs", "canTake")
        self._rounds = self._triples = self._bytes = 0

    def apply(self, closure: Closure) -> None:
        too_many = f"this rule matches in over {MOST_MATCHES:,} ways. Do all of its patterns share variables?"
        if evaluate(closure.graph, self._matches_too_often, self.prefixes, self.file):
            raise InputError(too_many, self.file)
        result = evaluate(closure.graph, self.text, self.prefixes, self.file)
        assert isinstance(result, QueryTriples)
        fresh = (triple for triple in result if Quad(*triple) not in closure.graph)
        cause = f"this rule adds over {MOST_TRIPLES:,} triples, or {MOST_BYTES // 10**6} MB. Narrow it with a FILTER."
        too_much = InputError(cause, self.file)
        triples = as_bytes(islice(fresh, MOST_TRIPLES + 1), Capped(MOST_BYTES - self._bytes, too_much))
        if not triples:
            return
        self._rounds += 1
        self._triples += triples.count(b"\n")
        self._bytes += len(triples)
        longest = max(map(len, triples.split(b"\n")))
        if self._invents and (self._rounds > MOST_ROUNDS or self._triples > MOST_TRIPLES or longest > LONGEST_TRIPLE):
            example = triples[: min(triples.index(b" .\n"), 200)].decode(errors="ignore")
            raise InputError(
                f"this rule reaches no fixpoint: it was stopped after {self._rounds} rounds and {self._triples:,} "
                f"triples, such as {example}. It makes a new blank node or value each time; "
                "bound it with a FILTER, or with FILTER NOT EXISTS on what it adds.",
                self.file,
            )
        if self._triples > MOST_TRIPLES:
            raise too_much
        closure.add(triples)
