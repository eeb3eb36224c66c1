"""Keep passwords and tokens out of whatever is written, published or printed."""

import re
from typing import Any

ADDRESS = re.compile(r"(?P<scheme>\b[a-z][a-z0-9+.-]{0,30}://)(?:(?!/)(?P<user>.*)@)?(?P<rest>[^\s?]*)(?:\?\S*)?", re.I)
SECRET_NAME = re.compile(r"(?:^|[_.-])(?:password|passwd|secret|token|(?:api|access|secret)_?key|credentials?)$", re.I)


def redact(text: str) -> str:
    """Return the text without the user, password and query of any address in it.

    >>> redact("no answer from https://ann:hunter2@mlflow.example/api?token=abc today")
    'no answer from https://mlflow.example/api today'
    """
    return ADDRESS.sub(r"\g<scheme>\g<rest>", text)


def without_secrets(settings: Any) -> Any:
    """Return a class's arguments with addresses redacted and those named like `api_key` left out."""
    if isinstance(settings, dict):
        return {name: without_secrets(each) for name, each in settings.items() if not SECRET_NAME.search(str(name))}
    if isinstance(settings, list):
        return [without_secrets(each) for each in settings]
    return redact(settings) if isinstance(settings, str) else settings
