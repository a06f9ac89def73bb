"""Which language a file is in, by its content more than by its name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Literal

from flowkb.kb.errors import InputError
from flowkb.kb.files import read_file
from flowkb.kb.sources.cwl.reader import is_tool
from flowkb.kb.sources.json_text import read_json
from flowkb.kb.sources.text import decode, with_plain_line_ends
from flowkb.kb.sources.xml_events import root_name
from flowkb.kb.store.location import is_store

Syntax = Literal["turtle", "rdf/xml", "json-ld", "sparql", "xlm", "xlm-json", "ape", "cwl", "dictionary"]

_SURE_EXTENSIONS = {
    ".ttl",
    ".turtle",
    ".n3",
    ".nt",
    ".nq",
    ".trig",
    ".rdf",
    ".rdfs",
    ".owl",
    ".jsonld",
    ".xlm",
}
_SPARQL_EXTENSIONS = {".rq", ".sparql"}
_PROLOGUE = r"(?:\s+|#[^\n]*|(?:PREFIX[^<\n]*|BASE\s*)<[^>]*>)*+"
_RULE = re.compile(_PROLOGUE + r"CONSTRUCT\s*(?:\{|WHERE|#)", re.IGNORECASE)
# Each of these starts as no Turtle can.
_OBO = re.compile(r"(?:\s+|![^\n]*)*+(?:format-version:\s*\d|\[(?:Term|Typedef)\])")
_FUNCTIONAL = re.compile(r"(?:\s+|#[^\n]*)*+(?:Prefix|Ontology)\s*\(")
_MANCHESTER = re.compile(r"(?:\s+|#[^\n]*)*+Prefix:\s")
_CONVERSION = "Convert it with `robot convert --input FILE --output FILE.ttl`, or save it from Protégé as Turtle."
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*(?:"|\}\s*\]?\s*\Z)|\s*\[\s*\]\s*\Z')
_CWL = re.compile(r"""^(?:cwlVersion|[ \t{]*"cwlVersion")[ \t]*:[ \t]*["']?v1\.\d""", re.MULTILINE)
_PLANS = re.compile(r'\s*\{\s*"search_seconds"')
_SURE_SIGNS: tuple[tuple[Syntax, re.Pattern[str]], ...] = (
    ("xlm-json", re.compile(r'\A\s*\{\s*(?:"\$schema"[^,]*,\s*)?"design"\s*:\s*\{')),
    ("json-ld", re.compile(r'"@(?:context|id|graph|type)"\s*:')),
    ("dictionary", re.compile(r'"(?:xlm\.name|[^"]*_ls_mappings|cat)"\s*:')),
    ("ape", re.compile(r'"functions"\s*:\s*(?:\[|\{\s*"(?:id|label|inputs|outputs|taxonomyOperations)")')),
)
#: Enough in a file that the user names, but not in one that is found in a folder.
_BARE_FLOW: tuple[Syntax, re.Pattern[str]] = (
    "xlm-json",
    re.compile(r'(?s)\A\s*\{\s*"(?:metadata|edges|nodes)"\s*:(?!.*"(?:@context|functions)")'),
)
_LIKELY_SIGNS: tuple[tuple[Syntax, re.Pattern[str]], ...] = (
    ("ape", re.compile(r'"(?:taxonomyOperations|cwl_reference|cwl_location)"\s*:')),
    ("xlm-json", re.compile(r'"(?:design|nodes|edges|metadata)"\s*:')),
    ("dictionary", re.compile(r'"(?:operations|categories|engines|costs)"\s*:')),
)
_NOT_JUST_DATA = re.compile(
    r'"(?:@(?:context|id|graph|type)|xlm\.name|[^"]*_ls_mappings|inputs|outputs|cwl_\w+|edges|nodes)"\s*:'
)


def recognise(name: str, text: str, file: str) -> Syntax:
    """The syntax of the source called `name`. A kind of file that is often given by mistake is refused by name."""
    extension = PurePosixPath(name).suffix.lower()
    if extension in (".sql", ".pig", ".ktr", ".kjb", ".hpl"):
        raise InputError(
            "this file is a script in another language. Convert it to a flow first: `kb flow convert FILE -o "
            "FLOW.xlm`.",
            file,
        )
    if extension == ".cwl" or (extension in ("", ".yml", ".yaml", ".json", ".txt") and _CWL.search(text)):
        return "cwl"
    if extension in _SPARQL_EXTENSIONS or _RULE.match(text):
        return "sparql"
    root = root_name(text)
    if root == "design" or (extension == ".xlm" and root != "RDF" and not _JSON.match(text)):
        return "xlm"
    _refuse_what_is_not_rdf(text, root, file)
    # Turtle may start with relative IRIs, which look like tags.
    if root is not None and (extension != ".ttl" or "xmlns" in text):
        return "rdf/xml"
    if extension in (".json", ".jsonld") and re.match(r"\s*(?:/|```)", text):
        # It starts with a comment or a Markdown fence, which the JSON reader refuses with advice.
        read_json(text, file)
    if _JSON.match(text):
        return _kind_of_json(text, file)
    return "turtle"


def _refuse_what_is_not_rdf(text: str, root: str | None, file: str) -> None:
    """Refuse the other syntaxes of ontologies, and a web page. `root` is the name of the first XML element."""
    if root == "Ontology" and "rdf:about" not in text:
        raise InputError(f"this is OWL/XML, which is not RDF. {_CONVERSION}", file)
    if _OBO.match(text):
        raise InputError(f"this is OBO, which is not RDF. {_CONVERSION}", file)
    if _FUNCTIONAL.match(text):
        raise InputError(f"this is OWL's functional syntax, which is not RDF. {_CONVERSION}", file)
    if _MANCHESTER.match(text):
        raise InputError(f"this is OWL's Manchester syntax, which is not RDF. {_CONVERSION}", file)
    if root == "html":
        raise InputError("this is a web page, not RDF. Download the raw file.", file)


def _kind_of_json(text: str, file: str) -> Syntax:
    if _PLANS.match(text):
        raise InputError("this is a list of plans, not a flow. `kb plan --format xlm` writes a flow.", file)
    for syntax, sign in (_BARE_FLOW, *_SURE_SIGNS, *_LIKELY_SIGNS):
        if sign.search(text):
            return syntax
    lacking = 'a flow ("design"), JSON-LD ("@id"), tool annotations ("functions") or a dictionary ("operations")'
    raise InputError(f"this JSON is not {lacking}.", file)


def sources_in(folder: Path) -> Iterator[Path]:
    """The files below a folder that are RDF, rules, tools or flows. Hidden ones, data and queries are passed over."""

    def fail(error: OSError) -> None:
        raise InputError(f"cannot be read: {error.strerror}.", error.filename)

    for parent, folders, files in os.walk(folder, onerror=fail):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not _is_machinery(here / name))
        for name in sorted(files):
            if not name.startswith(".") and _is_source(here / name):
                yield here / name


def _is_machinery(folder: Path) -> bool:
    """Whether the folder is a Python environment, which holds flowkb's own Turtle, or a store, which holds copies."""
    return (folder / "pyvenv.cfg").exists() or is_store(folder)


def _is_source(path: Path) -> bool:
    extension = path.suffix.lower()
    if extension in _SURE_EXTENSIONS:
        return True
    if extension in _SPARQL_EXTENSIONS:
        return bool(_RULE.match(decode(read_file(path), str(path))))
    if extension not in (".json", ".xml", ".cwl"):
        return False
    # The signs are ASCII, so dropping every other byte finds them in UTF-16 too.
    with path.open("rb") as stream:
        start = stream.read(65536).replace(b"\0", b"").decode("ascii", "ignore")
    if extension == ".cwl":
        return is_tool(with_plain_line_ends(start))
    if extension == ".xml":
        return root_name(start) in ("RDF", "design")
    is_dictionary = '"categories"' in start and '"cat"' in start
    has_sure_sign = any(sign.search(start) for _, sign in _SURE_SIGNS)
    return has_sure_sign and (is_dictionary or bool(_NOT_JUST_DATA.search(start)))
