"""One SHACL result, before it is put into words."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pyoxigraph import Literal, NamedNode

from flowkb.kb.findings import Finding, Severity
from flowkb.kb.sparql.graph import RdfTerm


class Result(NamedTuple):
    severity: Severity
    focus: RdfTerm
    #: The rest of a sentence whose subject is the focus node. `{?name}` stands for a binding; `{?text}` is prose.
    message: str
    bindings: Mapping[str, RdfTerm]
    shape: RdfTerm
    component: str
    path: RdfTerm | None = None

    def finding(
        self, subject: str, name: Callable[[RdfTerm], str], file: str | None, line: int | None, hint: str = ""
    ) -> Finding:
        def fill(match: re.Match[str]) -> str:
            term = self.bindings.get(match[2])
            if match[2] == "text" and isinstance(term, Literal):
                return term.value
            # In quotes, a template wants the text of a literal, not its Turtle.
            if term is not None and match[1]:
                return repr(term.value) if isinstance(term, Literal) else name(term)
            return match[0] if term is None else name(term)

        said = re.sub(r"('?)\{[?$](\w+)\}\1", fill, self.message)
        value = self.bindings.get("value")
        return Finding(
            self.severity,
            f"{subject}{'' if said.startswith(':') else ' '}{said}{hint}",
            file,
            line,
            str(self.focus),
            str(self.path) if isinstance(self.path, NamedNode) else None,
            None if value is None else str(value),
            str(self.shape),
            self.component,
        )
