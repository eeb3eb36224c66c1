"""Keep passwords and tokens out of whatever is written, published or printed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

HIDDEN = "***"
SCHEME = r"\b[a-z][a-z0-9+.-]{1,30}:"
# A password may hold anything, so it runs to the line's last @. What looks like a port runs only to the next space.
LOGIN = r"[^\s/:]{0,200}:(?:\d+(?=[/?\s])\S{0,2000}|(?!\d+[/?\s]).{0,2000})"
ADDRESS = re.compile(
    rf"(?P<scheme>{SCHEME}//)(?:(?P<user>{LOGIN}|[^\s/]{{0,2000}})@)?(?P<rest>[^\s?]*)(?:\?\S*)?", re.I
)
SECRET_TEXT = [
    re.compile(rf"({SCHEME}[/\\])(?![/\\]){LOGIN}@([^\s?]*)(?:\?\S*)?", re.I),  # as a path, an address has one slash
    re.compile(r"(\bhttps?:[/\\])[^\s/\\]+@()", re.I),
    re.compile(rf"({SCHEME}[/\\][^\s?]{{0,2000}})\?\S*=\S*()", re.I),
    re.compile(r"(^|[\s'\"/])[\w.-]{1,200}:[^\s/\\]{1,200}@([\w.-]+[:/])"),  # ann:hunter2@host:8786
    re.compile(r"(jdbc:oracle:\w+:)[^\s@/]+/\S+(@)", re.I),
    re.compile(r"(\bBearer\b) (?=\S*\d)[\w.~+/=-]{8,}()"),
    re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY-----.*()", re.S),
]
SETTING = re.compile(r"(?<![\w.-])(?P<name>[\w.-]{1,60}) ?= ?(?P<value>'[^']*'|\"[^\"]*\"|\{[^}]*\}|[^\s;&(]+)")
QUOTED = re.compile(r"'([^']*)'")
HOLDS_A_LOGIN = re.compile(r"://[^\s/:]{0,200}:\S{1,2000}@|\b(password|pwd) ?=", re.I)

SECRET_WORDS = {"password", "passwd", "passphrase", "pwd", "secret", "credential", "credentials"}
SECRET_ENDING = re.compile(
    r"(pass(word|wd|phrase|code)s?|pwd|secrets?|token|credentials?|creds|authori[sz]ation|"
    r"(api|access|secret|private|account|licen[cs]e)keys?|(api|access|auth)tokens)$"
)
SECRET_IF_TEXT = {"auth", "bearer", "cookie", "cookies", "key", "pass", "pw"}
FORMS = {"b", "base", "bytes", "content", "data", "hash", "id", "json", "pem", "str", "string", "text", "value"}
"""Last words that say how a value is written, as in `private_key_pem`."""
ABOUT_A_SECRET = {"dir", "env", "file", "length", "name", "path", "provider", "type", "uri", "url", "var"}
INNOCENT = re.compile(
    r"(^|_)((bos|cls|eos|mask|oov|pad|sep|unk)_token|(cache|column|date|feature|fold|foreign|group|id|index|input|join|"
    r"label|lookup|metric|order|output|partition|primary|public|random|row|sort|split|target|time|weight)_key)$|^key$"
)


def redact(text: str, settings: Any = None) -> str:
    """Return the text without the user, password and query of any address, nor any secret among `settings`.

    >>> redact("no answer from https://ann:hunter2@mlflow.example/api?token=abc today")
    'no answer from https://mlflow.example/api today'
    >>> redact("Server=db;UID=ann;PWD=hunter2")
    'Server=db;UID=ann;PWD=***'
    """
    for secret in sorted(_secrets_in(settings), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    text = ADDRESS.sub(r"\g<scheme>\g<rest>", text)
    for pattern in SECRET_TEXT:
        text = pattern.sub(r"\1\2", text)
    return SETTING.sub(_without_value, text)


def redact_sql(text: str) -> str:
    """Redact only a quoted text that holds a login. In SQL, `a.customer_key = b.customer_key` is no secret.

    >>> redact_sql("select pass = 1 from dblink('host=db password=hunter2', 'x')")
    "select pass = 1 from dblink('host=db password=***', 'x')"
    """
    return QUOTED.sub(lambda quoted: f"'{redact(quoted[1])}'" if HOLDS_A_LOGIN.search(quoted[1]) else quoted[0], text)


def redact_all(record: Any) -> Any:
    """Return nested lists and mappings with every text in them redacted."""
    if isinstance(record, Mapping):
        return {name: redact_all(each) for name, each in record.items()}
    if isinstance(record, list | tuple):
        return _each(redact_all, record)
    return redact(record) if isinstance(record, str) else record


def without_secrets(settings: Any) -> Any:
    """Return a class's arguments with texts redacted, and those named like `api_key` or `clientSecret` left out."""
    if isinstance(settings, Mapping):
        return {name: without_secrets(each) for name, each in settings.items() if not is_secret(str(name), each)}
    if isinstance(settings, list | tuple):
        return _each(without_secrets, settings)
    return redact_all(settings)


def is_secret(name: str, value: Any) -> bool:
    """Tell by its name whether a setting is a secret, in any letter case and with any separators."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    while len(words) > 1 and words[-1] in FORMS:
        words.pop()
    if value is None or isinstance(value, bool) or not words or INNOCENT.search("_".join(words)):
        return False
    if SECRET_ENDING.search("".join(words)):
        return True
    if isinstance(value, int | float) or words[-1] in ABOUT_A_SECRET:
        return False
    return words[-1] in SECRET_IF_TEXT or not SECRET_WORDS.isdisjoint(words)


def _each(change: Callable[[Any], Any], items: Sequence[Any]) -> Sequence[Any]:
    """A tuple stays one, so that settings with no secret equal what they were."""
    return tuple(map(change, items)) if isinstance(items, tuple) else list(map(change, items))


def _without_value(setting: re.Match[str]) -> str:
    """Hide a secret among other settings. By itself, `has_password=yes` is more likely a column's name."""
    before = setting.string[: setting.start()]
    after = setting.string[setting.end() :]
    among_others = before.endswith((";", "&", "#", "(", " ")) or re.match(r"[;&]| \w+=", after)
    if among_others and is_secret(setting["name"], setting["value"]):
        return f"{setting['name']}={HIDDEN}"
    return setting[0]


def _secrets_in(settings: Any, secret: bool = False) -> Iterator[str]:
    if isinstance(settings, Mapping):
        for name, each in settings.items():
            yield from _secrets_in(each, secret or is_secret(str(name), each))
    elif isinstance(settings, list | tuple):
        for each in settings:
            yield from _secrets_in(each, secret)
    elif secret and settings:
        yield str(settings)
