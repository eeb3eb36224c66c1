"""Names made from the user's own: safe for a file system or for MLflow, or not yet in use.

Run folders and MLflow stores hold these names, so a name that is kept as it is must stay so.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable

PLAIN_FOLDER = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,39}")  # no device of Windows
PLAIN_KEY = re.compile(r"[\w-]([\w -]{0,58}[\w-])?")  # in any script
BEYOND_MYSQL = re.compile("[\U00010000-\U0010ffff]")  # its `utf8` has three bytes a character


def folder_name(name: str) -> str:
    """Return the name if every file system takes it as it is, and otherwise its letters and a hash.

    >>> folder_name("xgb"), folder_name("con")
    ('xgb', 'con+1143da2bc5')
    """
    if PLAIN_FOLDER.fullmatch(name):
        return name
    letters = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    return f"{letters[:30]}+{_hash(name)}"


def safe_key(name: str, ambiguous: bool = False) -> str:
    """Return the name if MLflow takes it on every system, and otherwise its letters and a hash.

    >>> safe_key("Москва"), safe_key("北京/朝阳")[:6]
    ('Москва', '北京_朝阳.')
    """
    storable = BEYOND_MYSQL.sub("?", name)
    if PLAIN_KEY.fullmatch(storable) and not ambiguous:
        return name
    letters = re.sub(r"(?:[^\w-]|_)+", "_", storable) or "_"
    return f"{letters[:48]}.{_hash(name)}"


def safe_keys(names: Iterable[str]) -> dict[str, str]:
    """Return for each name a safe key that no other name has, even to a database that ignores case and accents."""
    distinct = list(dict.fromkeys(names))
    alike = Counter(map(_folded, distinct))
    return {name: safe_key(name, ambiguous=alike[_folded(name)] > 1) for name in distinct}


def _folded(name: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(each))


def unused_name(name: str, taken: Container[str], suffix: str) -> str:
    """Return the name, with the suffix as often as it takes.

    >>> unused_name("xgb_refit", {"xgb", "xgb_refit"}, "_new")
    'xgb_refit_new'
    """
    while name in taken:
        name += suffix
    return name


def _hash(name: str) -> str:
    """It parts names that have the same letters. No plain name holds the sign that comes before it."""
    return hashlib.sha256(name.encode()).hexdigest()[:10]
