"""The Web Service Challenge 2008 test sets as flowkb catalogues.

    python -m benchmarks.wsc08 OUT

writes OUT/set1.ttl to OUT/set8.ttl, and prints the `kb` commands that plan each one. The data is read
from FLOWKB_CORPUS. A concept is a type whose parent is the concept around it, an instance stands for
the concept that encloses it, and a service is a PE.
"""

import os
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

CORPUS = Path(os.environ.get("FLOWKB_CORPUS") or Path(__file__).parents[2] / "shared" / "data").resolve()
ARCHIVE = CORPUS / "wsc08" / "wsc08.zip"
#: The fewest services in a plan, for each set, on which Fast Downward, K* and clingo agree.
OPTIMA = {1: 10, 2: 5, 3: 40, 4: 10, 5: 20, 6: 35, 7: 20, 8: 30}


@dataclass(frozen=True)
class Service:
    name: str
    #: Each parameter's label and concept.
    inputs: dict[str, str]
    outputs: dict[str, str]


@dataclass(frozen=True)
class Problem:
    parents: dict[str, str | None]
    services: list[Service]
    have: list[str]
    goal: list[str]


def read_problem(number: int) -> Problem:
    with zipfile.ZipFile(ARCHIVE) as archive:
        taxonomy, services, problem = (
            ElementTree.fromstring(archive.read(f"set{number}/{name}.xml"))
            for name in ("taxonomy", "services", "problem")
        )
    enclosing = {child.attrib["name"]: parent.get("name") for parent in taxonomy.iter() for child in parent}

    def concepts(element: ElementTree.Element, path: str) -> dict[str, str]:
        return {
            each.attrib["name"]: enclosing[each.attrib["name"]] or "" for each in element.iterfind(f"{path}/instance")
        }

    return Problem(
        {concept.attrib["name"]: enclosing[concept.attrib["name"]] for concept in taxonomy.iter("concept")},
        [Service(each.attrib["name"], concepts(each, "inputs"), concepts(each, "outputs")) for each in services],
        list(concepts(problem, "task/provided").values()),
        list(concepts(problem, "task/wanted").values()),
    )


def to_turtle(problem: Problem) -> str:
    return "\n".join(_statements(problem)) + "\n"


def _statements(problem: Problem) -> Iterator[str]:
    yield "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."
    yield "@prefix mlv: <http://go.warwick.ac.uk/crucible/mendeleev/ns#> ."
    yield "@prefix : <https://example.org/wsc08#> ."
    for concept, parent in problem.parents.items():
        yield f":{concept} a mlv:type{f' ; mlv:parent :{parent}' if parent else ''} ."
    for service in problem.services:
        parts = [f":{service.name} a mlv:pe"]
        for predicate, parameters in (("mlv:input", service.inputs), ("mlv:output", service.outputs)):
            if parameters:
                written = " , ".join(
                    f'[ rdfs:label "{label}" ; a :{concept} ]' for label, concept in parameters.items()
                )
                parts.append(f"{predicate} [ mlv:parameter {written} ]")
        yield " ;\n    ".join(parts) + " ."


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in OPTIMA:
        problem = read_problem(number)
        file, store = folder / f"set{number}.ttl", folder / f"set{number}.kb"
        file.write_text(to_turtle(problem), encoding="utf-8")
        print(f"kb register --store {store} {file}")
        print(f"kb plan --store {store} --have {','.join(problem.have)} --goal {','.join(problem.goal)}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/wsc08"))
