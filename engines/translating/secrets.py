"""What is taken for a password, by its name or by the text around it. A variable stands in for each."""

import re
from functools import lru_cache

ANY_PASSWORD = "${PASSWORD}"
REFERENCE = re.compile(r"\$\{([\w.]+)\}|%%([\w.]+)%%")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
#: These two are of a name's words, in lower case and with spaces between them.
_PASSWORD = re.compile(
    r"(?:passw(?:or)?d|pwd|pass ?phrase)\b|\b(?:pw|(?:key|keyfile|proxy|db|user|ftp|auth|ssl|\w*store)?pass)$"
)
_KEY = re.compile(
    r"\b(?:client|app|api)?secret\b|\bcredentials?\b|\bauthorization$"
    r"|(?:\b(?:access|auth|api|refresh|session|security)?token|(?:access|api|private|account|session|secret) ?key)"
    r"(?: value)?$"
)
#: These only say where a secret is, or of what kind.
_ABOUT = re.compile(r"\b(?:field|file|filename|path|type|name|length)$|^key for session key$")

_NAME = r"(?:password|passwd|pwd)"
_BARE = r"""(?P<secret>\{(?:\}\}|[^}])*\}?|(?:[^;&\s'"\\]|\\(?!['"])|(?<=\w)['"](?=\w))+)"""
_QUOTED = r"""(?P<quote>''|\\?["'])(?![\s'"|+,);])(?P<secret>(?:(?!(?P=quote)).)+)"""
_LITERAL = r"(?:\\.|[^'\\])*"
_IN_TEXT = tuple(
    re.compile(each, re.IGNORECASE)
    for each in (
        r"://[^/:@\s]*:(?P<secret>[^/\s]+)(?=@)",
        r"jdbc:oracle:\w+:[^/@\s]{1,200}/(?P<secret>[^@\s]{1,1000})(?=@)",
        rf"""{_NAME}["']?\s*[=:]\s*{_QUOTED}""",
        rf"\b(?:password|identified\s+by)\s+{_QUOTED}",
        rf"""(?:(?:\A|[?&'"]|; *|--)(?:ssl)?{_NAME}|\bPGPASSWORD|\bMYSQL_PWD)={_BARE}""",
        # libpq's pairs have only spaces between them, which tells them from SQL's comparisons.
        rf"\w ?= ?[^\s=,]+ +(?:ssl)?password ?= ?{_BARE}",
        r'"id":"\w{0,200}(?:password|secret)\w{0,200}","value":"(?P<secret>[^"]+)',
        r"""Authorization["']?\s*[:=,]\s*["']?(?:Bearer|Basic|Token) +(?P<secret>[^\s'"\\]+)""",
        r"\bBearer +(?P<secret>(?=[a-z._~+/-]*\d)[\w.~+/=-]{8,})",
        r"(?P<secret>Encrypted [0-9a-f]{16,})",
        rf"DBStorage\s*\(\s*(?:'{_LITERAL}'\s*,\s*){{3}}'(?P<secret>{_LITERAL})'\s*,",
        r"""%(?:default|declare)\s+(?P<name>\w+)\s+["']?(?P<secret>[^'"\n;]+)""",
    )
)


def names_password(name: str) -> bool:
    return bool(_PASSWORD.search(words := _words(name)) and not _ABOUT.search(words))


@lru_cache(maxsize=4096)
def names_secret(name: str) -> bool:
    """A password, a token or a key."""
    return names_password(name) or bool(_KEY.search(words := _words(name)) and not _ABOUT.search(words))


def without_passwords(text: str, variable: str = ANY_PASSWORD) -> str:
    def hidden(found: re.Match[str]) -> str:
        is_other = "name" in found.re.groupindex and not names_secret(found["name"])
        if is_other or not found["secret"] or REFERENCE.match(found["secret"].removeprefix("{")):
            return found[0]
        start, end = (each - found.start() for each in found.span("secret"))
        return found[0][:start] + variable + found[0][end:]

    for pattern in _patterns_for(text):
        text = pattern.sub(hidden, text)
    return text


def password_variables(text: str) -> set[str]:
    """The variables that stand where a password would."""
    said = (found["secret"] for pattern in _patterns_for(text) for found in pattern.finditer(text))
    return {each[1] or each[2] for secret in said for each in REFERENCE.finditer(secret)}


def _patterns_for(text: str) -> tuple[re.Pattern[str], ...]:
    """Each needs a space or a mark, which most of a PDI file's thousands of texts lack."""
    return _IN_TEXT if re.search(r"[\s:=(]", text) else ()


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()
