"""The goal, the given fields and the constraints that a configuration of APE asks for.

    {"inputs": [{"Type": ["Image"]}], "outputs": [{"Format": ["PNG", "BMP"]}], "use_workflow_input": "all"}

asks for what `--have Image --goal 'PNG|BMP' --use-all --make-goal` does. The domain that it names must be registered.
The only other file that is read is that of its constraints.
"""

import re
from collections.abc import Collection, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from flowkb.api.arguments import File
from flowkb.api.goals.requests import MOST_NAMES
from flowkb.kb.catalogue.types import names_in
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.files import read_file, shown
from flowkb.kb.sources.json_text import read_json
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.sources.text import decode
from flowkb.kb.vocabulary import APE_LABEL, TOOL, label_iris, local_name
from flowkb.planner.constraints import KINDS, MOST_STEPS
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.task.reachable import does

#: The kind of constraint that each of APE's templates is. Its parameters are in the same order.
_TEMPLATES = {
    "use_m": "include",
    "nuse_m": "avoid",
    "last_m": "end_with",
    "not_repeat_op": "once",
    "ite_m": "if_then",
    "itn_m": "if_then_not",
    "depend_m": "only_after",
    "next_m": "followed_by",
    "prev_m": "preceded_by",
    "connected_op": "feeds",
    "not_connected_op": "never_feeds",
    "use_t": "via_type",
    "nuse_t": "avoid_type",
    "use_ite_t": "if_type_then",
    "use_itn_t": "if_type_then_not",
    "operation_input": "takes",
    "operation_output": "gives",
    # Some releases spell these two so.
    "operationInput": "takes",
    "operationOutput": "gives",
}
#: For each setting, the constraint that each of its values stands for, if any. The first value is APE's default.
_SETTINGS: dict[str, dict[str, str | None]] = {
    "use_workflow_input": {"all": "use_all", "one": "use_any", "none": None},
    "use_all_generated_data": {"one": None, "all": "use_all_results", "none": "allow_unused"},
    "strict_tool_annotations": {"true": None, "false": "narrow"},
    "shared_memory": {"true": None},
}
#: Earlier releases of APE spelt it in the second way.
_PREFIX_KEYS = ("ontologyPrefixIRI", "ontologyPrexifIRI")
_DOMAIN_FILES = ("ontology_path", "tool_annotations_path")
_KNOWN_KEYS = (
    *_SETTINGS,
    *_PREFIX_KEYS,
    *_DOMAIN_FILES,
    *("inputs", "outputs", "constraints", "constraints_path", "toolsTaxonomyRoot", "dataDimensionsTaxonomyRoots"),
    *("solution_length", "solution_min_length", "solution_max_length"),
    # These say how long APE searches and what it writes, not which workflows are solutions.
    *("solutions", "max_solutions", "timeout_sec", "tool_seq_repeat", "debug_mode", "solutions_dir_path"),
    *("cwl_annotations_path", "create_partial_scripts", "number_of_execution_scripts", "number_of_generated_graphs"),
    *("number_of_cwl_files", "number_of_executable_cwl_files", "number_of_snakemake_files"),
    *("solutions_path", "execution_scripts_folder", "solution_graphs_folder"),
)
#: JSON has no comments, so people write them under such keys.
_REMARK = re.compile(r"[_#/$].*|comments?|description|label|name|notes?|title", re.IGNORECASE)


class ApeQuestion(NamedTuple):
    """Arguments of `plan`, with an IRI for each name."""

    goal: list[str]
    have: list[str]
    avoid: list[str]
    constraints: dict[str, Any]


def read_ape_config(knowledge: Knowledge, config: File | Mapping[str, Any]) -> ApeQuestion:
    """What the configuration asks. One that is given as a mapping can name no file to be read."""
    if isinstance(config, Mapping):
        return _ConfigReader(knowledge, config, None).question()
    path = Path(config)
    content = _read_json_file(path)
    if not isinstance(content, dict) or not content.keys() & {"inputs", "outputs", "ontology_path"}:
        raise InputError('APE\'s configuration is an object with "inputs" and "outputs".', shown(path))
    return _ConfigReader(knowledge, content, path).question()


def _read_json_file(path: Path) -> Any:
    return read_json(decode(read_file(path), shown(path)), shown(path))


def _as_list(value: Any) -> list[Any]:
    """APE takes one item where a list is usual."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


class _ConfigReader:
    def __init__(self, knowledge: Knowledge, config: Mapping[str, Any], path: Path | None) -> None:
        self._catalogue = knowledge.catalogue
        self._names = knowledge.names
        self._config = config
        self._path = path
        self._prefix = str(next((config[key] for key in _PREFIX_KEYS if key in config), ""))
        #: For messages: the file and the object that are being read.
        self._file = shown(path) if path else "ape_config"
        self._object: object = None
        #: The terms that the goal and the constraints ask for.
        self._asked_for: set[str] = set()

    def question(self) -> ApeQuestion:
        config = self._config
        self._check_keys(config, _KNOWN_KEYS)
        if not any(pe.tool for pe in self._catalogue.pes.values()):
            raise self._fault(f"no tools are registered.{self._how_to_register()}")
        dimensions = [self._term(name) for name in _as_list(config.get("dataDimensionsTaxonomyRoots"))]
        # APE never takes an input for an output.
        constraints: dict[str, Any] = {"make_goal": True, **self._settings(), **self._lengths()}
        goal = [self._type_text(self._terms_by_dimension(port)) for port in self._ports("outputs")]
        self._add_constraints(config.get("constraints"), constraints)
        self._add_constraints_of_file(constraints)
        have = [self._given_type(port, dimensions, "narrow" in constraints) for port in self._ports("inputs")]
        avoid = constraints.pop("avoid", [])
        if not have:
            avoid += self._standard_sources()
        return ApeQuestion(goal, have, avoid, constraints)

    def _standard_sources(self) -> list[str]:
        """flowkb's own sources. They are in no domain of APE's, but could start a plan that is given nothing."""
        return [iri for iri in self._catalogue.source_pes if self._catalogue.terms[iri].source.startswith(BUILT_IN)]

    def _check_keys(self, given: Mapping[str, Any], known: Collection[str]) -> None:
        """Refuse a key that is neither known nor a remark. APE passes over a misspelt one, and what it asks for."""
        for key in map(str, given):
            if key not in known and not _REMARK.fullmatch(key):
                self._object = given
                hint = did_you_mean(near_spellings(key, known))
                raise self._fault(
                    f'the key {key!r:.60} is not supported.{hint} To have a key ignored, start it with "_".'
                )

    # Settings

    def _settings(self) -> dict[str, bool]:
        constraints = {}
        for key, meanings in _SETTINGS.items():
            given = self._config.get(key)
            value = next(iter(meanings)) if given is None else str(given).strip().lower()
            if value not in meanings:
                raise self._fault(f"{key} can be {listing(meanings, 'or')}, and {value!r:.60} is not supported.")
            if kind := meanings[value]:
                constraints[kind] = True
        return constraints

    def _lengths(self) -> dict[str, int]:
        given = self._config.get("solution_length", {})
        if isinstance(given, Mapping):
            self._check_keys(given, ("min", "max"))
        lengths = {"min_steps": 1}
        for end in ("min", "max"):
            value = given.get(end, self._config.get(f"solution_{end}_length")) if isinstance(given, Mapping) else ""
            if value is None:
                continue
            text = str(value).strip().removesuffix(".0")
            if text not in map(str, range(MOST_STEPS + 1)):
                raise self._fault(f'solution_length needs a "{end}" that is a whole number from 0 to {MOST_STEPS}.')
            lengths[f"{end}_steps"] = int(text)
        return lengths

    # Constraints

    def _add_constraints_of_file(self, constraints: dict[str, Any]) -> None:
        name = self._config.get("constraints_path")
        if not name:
            return
        path = self._constraints_file(str(name))
        config_file = self._file
        self._file = shown(path)
        self._add_constraints(_read_json_file(path), constraints)
        self._file = config_file

    def _constraints_file(self, name: str) -> Path:
        """APE starts a path from the folder that it is run in, which is most often one above the configuration."""
        self._object = None
        if self._path is None:
            raise self._fault('constraints_path is not read here. Put the list itself under "constraints".')
        if "://" in name:
            raise self._fault(f"constraints_path is a URL, and nothing is fetched. Save {name}, and give its path.")
        for folder in (Path(), *self._path.absolute().parents):
            if (folder / name).is_file():
                return folder / name
        raise self._fault(f"constraints_path is {name}, which is not in this folder, nor in any above the file.")

    def _add_constraints(self, given: Any, constraints: dict[str, Any]) -> None:
        if isinstance(given, Mapping) and "constraints" in given:
            self._check_keys(given, ("constraints",))
            given = given["constraints"]
        for number, constraint in enumerate(_as_list(given), 1):
            self._object = constraint
            template = constraint.get("constraintid") if isinstance(constraint, Mapping) else None
            if not isinstance(template, str):
                raise self._fault(f'constraint {number} has no "constraintid".')
            if template not in _TEMPLATES:
                what = "an SLTLx formula" if template == "SLTLx" else repr(template)
                supported = listing(_TEMPLATES, most=100)
                raise self._fault(f"constraint {number} is {what}, which is not supported. These are: {supported}.")

            self._check_keys(constraint, ("constraintid", "parameters"))
            kind = _TEMPLATES[template]
            arguments = KINDS.get(kind, ("step",))
            parameters = _as_list(constraint.get("parameters"))
            if len(parameters) != len(arguments):
                raise self._fault(f"{template} takes {len(arguments)} parameters, not {len(parameters)}.")
            texts = []
            for argument, parameter in zip(arguments, parameters, strict=True):
                if argument == "step":
                    texts.append("|".join(self._steps(parameter)))
                else:
                    texts.append(self._type_text(self._terms_by_dimension(parameter)))
            if kind == "avoid":
                constraints.setdefault(kind, []).extend(texts[0].split("|"))
            else:
                constraints.setdefault(kind, []).append(texts)

    def _steps(self, parameter: Any) -> list[str]:
        """The operations and tools of a parameter, any one of which will do."""
        if not isinstance(parameter, Mapping) or len(parameter) != 1 or not _as_list(*parameter.values()):
            raise self._fault('a tool is given as {"ROOT": ["NAME"]}, under the one root of the tools.')
        iris = []
        for name in _as_list(*parameter.values()):
            # APE adds this ending to the id of a tool that is also the name of an operation.
            bare_name = str(name).strip().removeprefix(self._prefix).removesuffix("[tool]")
            iri = self._term(name, TOOL + quote(bare_name, safe=""), *self._cwl_tools_labelled(bare_name))
            iris += [iri, *self._tools_put_under(iri)]
        return iris

    def _cwl_tools_labelled(self, label: str) -> list[str]:
        """The one CWL tool with this label, if there is just one. APE knows such a tool by its label."""
        iris = []
        for iri in self._names.candidates(label, "pe"):
            if self._catalogue.pes[iri].cwl and self._catalogue.terms[iri].label == label:
                iris.append(iri)
        return iris if len(iris) == 1 else []

    def _tools_put_under(self, operation: str) -> list[str]:
        """If this is the root of the operations, the tools that do none of them. To APE, they do the root."""
        root = str(self._config.get("toolsTaxonomyRoot")).strip()
        if operation not in (root, self._prefix + root):
            return []
        return [pe.iri for pe in self._catalogue.pes.values() if pe.tool and not does(self._catalogue, pe, operation)]

    # Types

    def _ports(self, side: str) -> list[Any]:
        return [port for port in _as_list(self._config.get(side)) if port != {}]

    def _terms_by_dimension(self, port: Any) -> dict[str, list[str]]:
        if not isinstance(port, Mapping):
            raise self._fault(f'data is given as {{"DIMENSION": ["TERM"]}}, not as {port!r:.60}.')
        self._object = port
        terms = {}
        for dimension, given in port.items():
            if dimension == APE_LABEL:
                terms[APE_LABEL] = label_iris(list(map(str, _as_list(given))))
            else:
                terms[self._term(dimension)] = [self._term(name) for name in _as_list(given)]
        return {dimension: iris for dimension, iris in terms.items() if iris}

    def _given_type(self, port: Any, dimensions: list[str], is_narrowed: bool) -> str:
        """An input's type. Even with strict annotations, APE lets it be anything in a dimension that it leaves out."""
        terms = self._terms_by_dimension(port)
        for root in dimensions:
            if root not in terms:
                terms[root] = [root] if is_narrowed else [root, *self._asked_for_below(root)]
        return self._type_text(terms)

    def _asked_for_below(self, root: str) -> list[str]:
        names = set(self._asked_for)
        for pe in self._catalogue.pes.values():
            for parameter in pe.inputs:
                for alternative in parameter.alternatives:
                    names.update(names_in(alternative))
        return sorted(name for name in names - {root} if root in self._catalogue.above.get(name, ()))

    def _type_text(self, terms: dict[str, list[str]]) -> str:
        """One of the terms in each dimension, written as `a&x|a&y`."""
        if prod(map(len, terms.values())) > MOST_NAMES:
            raise self._fault(f"this data could be of over {MOST_NAMES} types. Give it a term in each dimension.")
        self._asked_for.update(*terms.values())
        return "|".join(map("&".join, product(*terms.values()))) or "anything"

    def _term(self, name: Any, *others: str) -> str:
        """The IRI that a name stands for: in full, after the configuration's prefix, or as one of the others."""
        if not isinstance(name, str):
            raise self._fault(f"{name!r:.60} is not a name, and a name is expected here.")
        name = name.strip()
        for iri in (name, self._prefix + name, *others):
            if iri in self._catalogue.terms:
                return iri
        # Tool annotations may have a term that their ontology lacks, and a configuration may have no prefix.
        namesakes = [iri for iri in self._names.candidates(name, "pe", "type") if local_name(iri) == name]
        if len(namesakes) == 1:
            return namesakes[0]
        hint = did_you_mean(self._names.near(name, "pe", "type")) or self._how_to_register()
        raise self._fault(f"no registered term or tool is called {name!r}.{hint}")

    def _how_to_register(self) -> str:
        paths = [str(self._config[key]) for key in _DOMAIN_FILES if key in self._config]
        return f" Register the domain first, with `kb register`: {listing(paths) or 'its ontology and its tools'}."

    def _fault(self, cause: str) -> InputError:
        return InputError(cause, self._file, getattr(self._object, "line", None))
