"""From the text of a CWL file to a CommandLineTool, by cwl-utils, which checks it against CWL 1.0, 1.1 or 1.2.

A store is rebuilt from the registered bytes alone, so no other file may count. `$schemas` is not loaded. An `$import`
or an `$include` mostly brings a container, a script or a text, and then is passed over. One that brings ports is
refused.
"""

import re
import warnings
from typing import Any
from urllib.parse import urljoin

from cwl_utils.parser import load_document_by_yaml
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from schema_salad.exceptions import SchemaSaladException, ValidationException
from schema_salad.fetcher import Fetcher
from schema_salad.runtime import LoadingOptions
from schema_salad.utils import yaml_no_ts

from flowkb.kb.catalogue.values import is_plain_text
from flowkb.kb.errors import InputError
from flowkb.kb.sources.cwl.tool import SIMPLE_TYPES, CommandLineTool, ToolPort

#: How many values a file may have once its YAML aliases are written out.
MOST_CWL_VALUES = 25_000
#: How deep its lists and mappings may nest.
DEEPEST_YAML = 64

#: Where every file is taken to be, so that what is read says nothing of this machine.
_BASE = "file:///tool.cwl"
_DIRECTIVES = ("$import", "$include", "$mixin")
#: The fields of a port that decide what can be connected to it.
_PORT_MEANING = ("type", "format")
_STREAMS = ("stdin", "stdout", "stderr")
_SHELL_FLAG = re.compile(r"-[a-z]*c")


class _NoFetcher(Fetcher):
    """It stands in for the library's own, which reads files and the web."""

    def fetch_text(self, url: str, content_types: list[str] | None = None) -> str:
        raise ValidationException("it refers to another file, which flowkb does not read")

    def check_exists(self, url: str) -> bool:
        return True

    def urljoin(self, base_url: str, url: str) -> str:
        return urljoin(base_url, url)


class _TooManyValuesError(Exception):
    pass


class _CountingComposer(Composer):
    """It stops at the limit on values, so that the rest of a large file is not parsed only to be refused."""

    _values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._values += 1
        if self._values > MOST_CWL_VALUES:
            raise _TooManyValuesError
        return super().compose_node(parent, index)


def parse_tool(text: str, file: str) -> CommandLineTool:
    """The tool that the text describes. It raises InputError, with the line, for anything else."""
    try:
        document = _yaml(text, file)
        _check_values(document, file)
        fragment = _take_tool_from_graph(document, file)
        _refuse_imported_ports(document, file)
        _drop_directives(document)
        tool = _load(document, file)
    except RecursionError:
        raise InputError("the YAML nests too deeply.", file) from None

    namespaces = dict(tool.loadingOptions.namespaces)
    shell_code = _shell_code(tool)
    inputs = tuple(_port(parameter, namespaces, shell_code) for parameter in tool.inputs)
    outputs = []
    for parameter in tool.outputs:
        port = _port(parameter, namespaces, "")
        outputs.append(port._replace(formats=port.formats or _inherited_format(parameter.format, inputs)))
    intents = _iris(getattr(tool, "intent", None), namespaces)
    return CommandLineTool(fragment, str(tool.label or ""), _doc(tool), intents, inputs, tuple(outputs))


# From text to the library's objects


def _yaml(text: str, file: str) -> dict[str, Any]:
    yaml = yaml_no_ts()
    yaml.max_depth = DEEPEST_YAML
    yaml.Composer = _CountingComposer
    try:
        with warnings.catch_warnings(action="ignore"):
            document = yaml.load(text)
    except _TooManyValuesError:
        raise InputError(f"this file has over {MOST_CWL_VALUES:,} values, the limit.", file) from None
    except MaxDepthExceededError as error:
        raise InputError(f"the YAML nests more than {DEEPEST_YAML} deep.", file, error.problem_mark.line + 1) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = f"this is not valid YAML: {error.problem or error.context}."
        raise InputError(cause, file, mark.line + 1, mark.column + 1) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        raise InputError(f"this is not valid YAML: {_one_line(str(error))}.", file) from None
    if not isinstance(document, dict) or not isinstance(document.get("cwlVersion"), str):
        raise InputError("a CWL file needs a line such as `cwlVersion: v1.2`.", file)
    return document


def _check_values(document: dict[str, Any], file: str) -> None:
    """Refuse a file whose aliases make it huge or endless, and an escape that is no character."""
    pending: list[Any] = [document]
    for _ in range(MOST_CWL_VALUES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, dict):
            pending += [*value.keys(), *value.values()]
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) and not is_plain_text(value):
            raise InputError(f"the text {value[:40]!r} has an escape that is not a complete character.", file)
    raise InputError(f"with its aliases expanded, this file has over {MOST_CWL_VALUES:,} values.", file)


def _take_tool_from_graph(document: dict[str, Any], file: str) -> str:
    """Put the only process of a `$graph` in the graph's place. The result is the fragment that names it."""
    if "$graph" not in document:
        return ""
    graph = document.pop("$graph")
    if not isinstance(graph, list) or len(graph) != 1 or not isinstance(graph[0], dict):
        raise InputError("its $graph is not one tool. Give each tool a file of its own.", file)
    document.update(graph[0])
    if hasattr(graph[0], "lc"):
        document.lc.data.update(graph[0].lc.data or {})  # type: ignore[attr-defined]
    return "#" + str(document.get("id", "main")).removeprefix("#")


def _refuse_imported_ports(document: dict[str, Any], file: str) -> None:
    deciding: list[Any] = [document]
    for side in (document.get("inputs"), document.get("outputs")):
        ports = side.values() if isinstance(side, dict) else _as_list(side)
        deciding += [side, *ports]
        for port in ports:
            if isinstance(port, dict):
                for field in _PORT_MEANING:
                    deciding += _as_list(port.get(field))
    for value in deciding:
        if _is_directive(value):
            cause = "this tool takes its ports from another file, which flowkb does not read."
            advice = "Combine the files with `cwltool --pack`, and register that."
            raise InputError(f"{cause} {advice}", file, value.lc.line + 1)


def _is_directive(value: Any) -> bool:
    return isinstance(value, dict) and any(name in value for name in _DIRECTIVES)


def _drop_directives(value: Any) -> None:
    """Put an empty text for each `$include` below the value, and remove what any other directive would bring."""
    if isinstance(value, dict):
        places: list[Any] = list(value)
    elif isinstance(value, list):
        places = list(reversed(range(len(value))))
    else:
        return
    for place in places:
        if not _is_directive(value[place]):
            _drop_directives(value[place])
        elif "$include" in value[place] or place == "default":
            value[place] = ""
        else:
            del value[place]


def _load(document: dict[str, Any], file: str) -> Any:
    kind = document.get("class")
    if kind != "CommandLineTool":
        raise InputError(f"only a CommandLineTool can be registered, and the class here is {kind or 'missing'}.", file)
    options = LoadingOptions(fetcher=_NoFetcher(), fileuri=_BASE, no_link_check=True)
    try:
        return load_document_by_yaml(document, _BASE, options)
    except SchemaSaladException as error:
        raise _invalid(error, file) from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        # The library takes some fields for well formed before it has checked them.
        raise InputError(f"this is not valid CWL: {_one_line(str(error))}.", file) from None


def _invalid(error: SchemaSaladException, file: str) -> InputError:
    """The error for the innermost of the library's causes that has a place."""
    causes = error.leaves() or [error]
    cause = next((leaf for leaf in causes if leaf.start), causes[0])
    line, column = cause.start or (None, None)
    # Where a field may be left out, the library's first complaint is that it was not.
    message = "the value here is of the wrong kind" if "NoneType" in cause.message else _one_line(cause.message)
    return InputError(f"this is not valid CWL: {message}.", file, line, column)


def _one_line(message: str) -> str:
    return " ".join(message.split()).rstrip(".")[:400]


# From those objects to plain values


def _port(parameter: Any, namespaces: dict[str, str], shell_code: str) -> ToolPort:
    name = _last_part(parameter.id)
    alternatives = _as_list(parameter.type_)
    types = [alternative for alternative in alternatives if alternative != "null"]
    only_type = types[0] if len(types) == 1 else "Any"

    annotations = []
    for field, value in parameter.extension_fields.items():
        iris = _iris(value, namespaces)
        if iris:
            annotations.append((str(field), iris))
    binding = getattr(parameter, "inputBinding", None)
    is_unquoted = binding is not None and binding.shellQuote is False
    return ToolPort(
        name=name,
        type=_type_name(only_type),
        is_optional="null" in alternatives,
        formats=_iris(parameter.format, namespaces),
        annotations=tuple(annotations),
        default=getattr(parameter, "default", None),
        doc=_doc(parameter) or str(parameter.label or ""),
        symbols=tuple(_last_part(symbol) for symbol in getattr(only_type, "symbols", ())),
        secondary_files=_secondary_files(parameter),
        is_shell_code=is_unquoted or bool(re.search(rf"inputs(?:\.|\[.){re.escape(name)}\b", shell_code)),
    )


def _type_name(described: Any) -> str:
    kind = getattr(described, "type_", described)
    if kind == "array":
        items = _type_name(described.items)
        return f"{items}[]" if items in SIMPLE_TYPES else "Any"
    if kind in _STREAMS:
        return "File"
    return str(kind) if kind in SIMPLE_TYPES else "Any"


def _iris(value: Any, namespaces: dict[str, str]) -> tuple[str, ...]:
    """The IRIs that a field lists. It gives none if any of them is an expression, or a word with no namespace."""
    iris = []
    for item in _as_list(value):
        if not isinstance(item, str) or "$(" in item or "${" in item:
            return ()
        prefix, colon, rest = item.partition(":")
        if not colon or prefix == "file":
            return ()
        iris.append(f"{namespaces[prefix]}{rest}" if prefix in namespaces else str(item))
    return tuple(dict.fromkeys(iris))


def _inherited_format(format: Any, inputs: tuple[ToolPort, ...]) -> tuple[str, ...]:
    """The format of an output that has `$(inputs.NAME.format)`, if that input accepts only one."""
    for port in inputs:
        if format == f"$(inputs.{port.name}.format)" and len(port.formats) == 1:
            return port.formats
    return ()


def _secondary_files(parameter: Any) -> tuple[str, ...]:
    patterns = []
    for described in _as_list(parameter.secondaryFiles):
        # It is a text in CWL 1.0, and an object since.
        pattern = str(getattr(described, "pattern", described))
        if getattr(described, "required", None) is False:
            pattern += "?"
        patterns.append(pattern)
    return tuple(patterns)


def _shell_code(tool: Any) -> str:
    """The arguments that a shell reads as code: those that are not quoted, or all if the tool is such as `sh -c`."""
    words = [*_as_list(tool.baseCommand), *_as_list(tool.arguments)]
    texts = [str(getattr(word, "valueFrom", word)) for word in words]
    runs_shell = len(texts) > 1 and texts[0].endswith("sh") and any(map(_SHELL_FLAG.fullmatch, texts))
    code = []
    for word, text in zip(words, texts, strict=True):
        if runs_shell or getattr(word, "shellQuote", None) is False:
            code.append(text)
    return "\n".join(code)


def _doc(described: Any) -> str:
    return " ".join(_as_list(described.doc)).strip()


def _last_part(identifier: str) -> str:
    """The name that a file wrote, which the library has made an IRI."""
    return identifier.rpartition("#")[2].rpartition("/")[2]


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]
