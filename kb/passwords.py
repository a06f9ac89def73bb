"""What is taken for a password, by its name or by the text around it, and what stands in for one.

There are two searches. `replace_passwords` is for the value of one setting. It cuts out exactly the password, so that
the setting works again once that is put back. `without_passwords` is for free text, such as a script, and errs towards
hiding too much.

A *stand-in* takes a password's place: a variable such as `${PASSWORD}` in what may be run, and `***` in what is only
read. libpq's *pairs* are a connection in the form `host=db password=x`.
"""

import re
from collections.abc import Callable, Container
from functools import lru_cache

from flowkb.kb.catalogue.values import VARIABLE

ANY_PASSWORD = "${PASSWORD}"
#: What stands for a password in text that is only read, and never run.
MASK = "***"
#: A variable in a script: `${name}`, or PDI's `%%name%%`.
REFERENCE = re.compile(r"\$\{([\w.]+)\}|%%([\w.]+)%%")

#: Where a password starts and ends in a text.
Span = tuple[int, int]

# Names

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These three are matched against a name's `_words`.
_PASSWORD_WORDS = re.compile(
    r"(?:passw(?:or)?d|pwd|pass ?phrase)\b|\b(?:pw|(?:key|keyfile|proxy|db|user|ftp|auth|ssl|\w*store)?pass)$"
)
_KEY_WORDS = re.compile(
    r"\b(?:client|app|api)?secret\b|\bcredentials?\b|\bauthorization$"
    r"|(?:\b(?:access|auth|api|refresh|session|security)?token|(?:access|api|private|account|session|secret) ?key)"
    r"(?: value)?$"
)
#: A name that ends like this only says where a secret is, or of what kind.
_ABOUT_A_SECRET = re.compile(r"\b(?:field|file|filename|path|type|name|length)$|^key for session key$")


def names_password(name: str) -> bool:
    """Whether this is the name of a password, as `DB_PASS` is and `passwordFile` is not."""
    words = _words(name)
    return bool(_PASSWORD_WORDS.search(words)) and not _ABOUT_A_SECRET.search(words)


@lru_cache(maxsize=4096)
def names_secret(name: str) -> bool:
    """Whether this is the name of a password, a token or a key."""
    if names_password(name):
        return True
    words = _words(name)
    return bool(_KEY_WORDS.search(words)) and not _ABOUT_A_SECRET.search(words)


def _words(name: str) -> str:
    """The name's words in lower case, with spaces between them: `apiKey` and `API_KEY` give `api key`."""
    return " ".join(_WORD.findall(name)).lower()


# The value of one setting

_PASSWORD_KEY = r"(?:password|passwd|pwd)"
#: The variables that `variable_name` gives.
_STAND_IN = re.compile(r"\$\{(?:PG)?PASSWORD(?:_\d+)?\}")
# A password may have an @ in it, and in libpq a ? too. A later @ that follows a ? belongs to the query.
_URL_LOGIN = re.compile(r"://[^/:@\[]*:(?!\d+\?)(?P<secret>[^/@]+(?:@[^/@?]*)*)@")
#: An HTTP login with no password is a token.
_URL_TOKEN = re.compile(r"https?://(?P<secret>[^/:@?#\s]+):?@", re.IGNORECASE)
_URL_PARAMETER = re.compile(rf"[?&;](?:ssl)?{_PASSWORD_KEY}=(?P<secret>[^&]+)", re.IGNORECASE)
#: A shorter value is no key, and to hide it would hide ordinary words and numbers.
_LONG_PARAMETER = re.compile(r"[?&](?P<name>[\w.-]+)=(?P<value>[^&#]{8,})")
#: Names that mean a secret in a URL's query, though not elsewhere.
_SIGNING_PARAMETER = re.compile(r"^(?:key|sig)$|signature$", re.IGNORECASE)
#: One of libpq's pairs. Its value is in quotes or has no space, and a backslash escapes a character.
_PAIR = re.compile(r"\s*(?P<name>\w+)\s*=\s*(?:'(?P<quoted>(?:\\.|[^'\\])*)'|(?P<bare>(?:\\.|[^\s\\])*))\s*")


def replace_passwords(name: str, value: str, stand_in: Callable[[str], str]) -> str:
    """The value of the setting of this name, with what `stand_in` gives for each password in it.

    A password is that of a URL's login, a `password=` in its query or among libpq's pairs, or all of a setting that is
    called a password. A variable is none, but it loses a default that is or has one: `${A:-x}` becomes `${A}`.
    """
    value = VARIABLE.sub(_without_secret_default, value)
    # They are replaced from the right, so that the spans before each stay true.
    for start, end in sorted(_password_spans(name, value), reverse=True):
        password = value[start:end]
        is_only_variables = not VARIABLE.sub("", password)
        if is_only_variables:
            replacement = VARIABLE.sub(_without_default, password)
        elif password == MASK:
            continue
        else:
            replacement = stand_in(password)
        value = value[:start] + replacement + value[end:]
    return value


def masked(name: str, value: str) -> str:
    """The value of the setting of this name, with `***` for each password in it."""
    return replace_passwords(name, value, lambda _password: MASK)


def passwords_in(value: str, name: str = "") -> list[str]:
    """The passwords in a URL or among libpq's pairs, or the whole value if the setting's `name` says that it is one."""
    return [value[start:end] for start, end in _password_spans(name, value)]


def keys_in_query(url: str) -> list[str]:
    """The tokens, keys and signatures in a URL's query, such as what follows `?api_key=`."""
    if "://" not in url:
        return []
    keys = []
    for parameter in _LONG_PARAMETER.finditer(url):
        if names_secret(parameter["name"]) or _SIGNING_PARAMETER.search(parameter["name"]):
            keys.append(parameter["value"])
    return keys


def variable_name(value: str, taken: Container[str]) -> str:
    """The name of a new variable for a password in this value: PGPASSWORD or PASSWORD, numbered if that is taken."""
    is_postgres = value.startswith("postgres") or ("://" not in value and len(_pairs(value)) > 1)
    stem = "PGPASSWORD" if is_postgres else "PASSWORD"
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def without_stand_ins(value: str) -> str:
    """The value with `***` for each variable that `variable_name` could have given."""
    return _STAND_IN.sub(MASK, value)


def _without_default(variable: re.Match[str]) -> str:
    return "${" + variable[1] + "}"


def _without_secret_default(variable: re.Match[str]) -> str:
    default = variable[2]
    if default and passwords_in(default):
        return _without_default(variable)
    return variable[0]


def _password_spans(name: str, value: str) -> list[Span]:
    # The punctuation within a variable, as in `${USER:-me}`, is not that of the URL.
    value = VARIABLE.sub(lambda variable: "x" * len(variable[0]), value)
    if _is_password_setting(name, value):
        return [(0, len(value))]
    # A folder of partitioned data may be called `password=x`.
    if name not in ("file_path", "path"):
        spans = _spans_in_pairs(value)
        if spans:
            return spans
    if "://" in value:
        return _spans_in_url(value)
    return []


def _is_password_setting(name: str, value: str) -> bool:
    """Whether the whole value is a password. That of `second_pass` or of `ask_password = true` is not."""
    last_word = _words(name).rpartition(" ")[2]
    return last_word != "pass" and names_password(last_word) and value.lower() not in ("", "true", "false")


def _spans_in_url(url: str) -> list[Span]:
    logins = [login.span("secret") for login in _URL_LOGIN.finditer(url)]
    if not logins:
        logins = [login.span("secret") for login in _URL_TOKEN.finditer(url)]
    parameters = []
    for parameter in _URL_PARAMETER.finditer(url):
        is_inside_login = any(start <= parameter.start() < end for start, end in logins)
        if not is_inside_login:
            parameters.append(parameter.span("secret"))
    return logins + parameters


def _spans_in_pairs(value: str) -> list[Span]:
    spans = []
    for pair in _pairs(value):
        group = "quoted" if pair["quoted"] else "bare"
        if pair[group] and names_password(pair["name"]):
            spans.append(pair.span(group))
    return spans


def _pairs(value: str) -> list[re.Match[str]]:
    """The value as libpq's pairs, or none if it is anything else."""
    pairs = []
    position = 0
    while position < len(value):
        pair = _PAIR.match(value, position)
        if pair is None:
            return []
        pairs.append(pair)
        position = pair.end()
    return pairs


# Free text

#: A password without quotes. ODBC puts one in braces, where `}}` stands for a brace.
_BARE = r"""(?P<secret>\{(?:\}\}|[^}])*\}?|(?:[^;&\s'"\\]|\\(?!['"])|(?<=\w)['"](?=\w))+)"""
#: A password in quotes, which are doubled or escaped if the text is itself inside a literal.
_QUOTED = r"""(?P<quote>''|\\?["'])(?![\s'"|+,);])(?P<secret>(?:(?!(?P=quote)).)+)"""
_INSIDE_LITERAL = r"(?:\\.|[^'\\])*"
#: Each has the password as its group `secret`. One with a group `name` counts only if that is the name of a secret.
_TEXT_SOURCES = (
    # ://user:x@
    r"://[^/:@\s]*:(?P<secret>[^/\s]+)(?=@)",
    # jdbc:oracle:thin:user/x@
    r"jdbc:oracle:\w+:[^/@\s]{1,200}/(?P<secret>[^@\s]{1,1000})(?=@)",
    # password='x' and "password": "x"
    rf"""{_PASSWORD_KEY}["']?\s*[=:]\s*{_QUOTED}""",
    # PASSWORD 'x' and IDENTIFIED BY 'x'
    rf"\b(?:password|identified\s+by)\s+{_QUOTED}",
    # ?password=x, ;pwd={x}, --password=x and PGPASSWORD=x
    rf"""(?:(?:\A|[?&'"]|; *|--)(?:ssl)?{_PASSWORD_KEY}|\bPGPASSWORD|\bMYSQL_PWD)={_BARE}""",
    # libpq's pairs have only spaces between them, which tells them from SQL's comparisons.
    rf"\w ?= ?[^\s=,]+ +(?:ssl)?password ?= ?{_BARE}",
    # {"id":"password","value":"x"}
    r'"id":"\w{0,200}(?:password|secret)\w{0,200}","value":"(?P<secret>[^"]+)',
    # Authorization: Basic x
    r"""Authorization["']?\s*[:=,]\s*["']?(?:Bearer|Basic|Token) +(?P<secret>[^\s'"\\]+)""",
    # Bearer x, where x is long and has a digit, and so is not a word
    r"\bBearer +(?P<secret>(?=[a-z._~+/-]*\d)[\w.~+/=-]{8,})",
    # Kettle's obfuscated form
    r"(?P<secret>Encrypted [0-9a-f]{16,})",
    # The fourth argument of Pig's DBStorage
    rf"DBStorage\s*\(\s*(?:'{_INSIDE_LITERAL}'\s*,\s*){{3}}'(?P<secret>{_INSIDE_LITERAL})'\s*,",
    # Pig's %default DB_PASS 'x'
    r"""%(?:default|declare)\s+(?P<name>\w+)\s+["']?(?P<secret>[^'"\n;]+)""",
)
_TEXT_PATTERNS = tuple(re.compile(source, re.IGNORECASE) for source in _TEXT_SOURCES)


def without_passwords(text: str, variable: str = ANY_PASSWORD) -> str:
    """The text with the variable in place of all that looks like a password, a token or a key."""

    def hidden(found: re.Match[str]) -> str:
        if not _has_literal_secret(found):
            return found[0]
        before = found.string[found.start() : found.start("secret")]
        after = found.string[found.end("secret") : found.end()]
        return before + variable + after

    for pattern in _patterns_for(text):
        text = pattern.sub(hidden, text)
    return text


def password_variables(text: str) -> set[str]:
    """The names of the variables that stand where a password would."""
    names = set()
    for pattern in _patterns_for(text):
        for found in pattern.finditer(text):
            for reference in REFERENCE.finditer(found["secret"]):
                names.add(reference[1] or reference[2])
    return names


def _has_literal_secret(found: re.Match[str]) -> bool:
    """Whether a match of one of the patterns has a secret that is spelt out, and is not a variable."""
    if "name" in found.re.groupindex and not names_secret(found["name"]):
        return False
    secret = found["secret"]
    return bool(secret) and not REFERENCE.match(secret.removeprefix("{"))


def _patterns_for(text: str) -> tuple[re.Pattern[str], ...]:
    """The patterns worth trying. Each needs a space or punctuation, which most of a PDI file's many texts lack."""
    if re.search(r"[\s:=(]", text):
        return _TEXT_PATTERNS
    return ()
