"""Turn a YAML file or a mapping into a `Config`, with errors that name the line."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes
from pydantic import ValidationError

from pdbench import limits
from pdbench.config.study import Config, Origin
from pdbench.errors import InputError, Key

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]


def load_config(source: ConfigLike, folder: Path | None = None) -> Config:
    """Return the validated config. A mapping's paths start in `folder`, by default the working directory."""
    if isinstance(source, Config):
        return source
    if isinstance(source, Mapping):
        return _validate(dict(source), Origin((folder or Path()).resolve()))
    path = Path(source)
    origin = Origin(path.resolve().parent, path.name)
    try:
        return _validate(_parse(_read(path), origin.lines), origin)
    except InputError as error:
        raise origin.locate(error) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"is not valid YAML: {error.problem}. Check the indentation (spaces, not tabs), quotes and brackets."
        raise InputError(problem, place=f"{path.name}:{line}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}.", place=path.name) from None


def detect_encoding(content: bytes) -> str | None:
    """Return which of the usual encodings the text is in. Left to choose among all, the library guesses wrong."""
    best = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    return best.encoding if best else None


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the path.", place=str(path)) from None
    if len(content) > limits.CONFIG_BYTES:
        raise InputError(f"is over the limit of {limits.CONFIG_BYTES:,} bytes for a config. Is it the data file?")
    if not (encoding := detect_encoding(content)):
        raise InputError("is not text. Save the config as UTF-8.")
    return content.decode(encoding)


def _parse(text: str, lines: dict[Key, int]) -> Any:
    """Return the document with scalars left as text, since PyYAML reads `NO` as false and `010` as 8."""
    nodes = 0

    def convert(node: yaml.Node, key: Key) -> Any:
        nonlocal nodes
        nodes += 1
        if nodes > limits.CONFIG_NODES or len(key) > limits.CONFIG_DEPTH:
            limit = f"{limits.CONFIG_NODES:,} values and {limits.CONFIG_DEPTH} levels"
            raise InputError(f"with its aliases expanded, the config is over the limit of {limit}.")
        lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*key, position)) for position, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _plain_scalar(node.value, untyped="params" in key or "space" in key)
        mapping = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise InputError("a key must be plain text.", key)
            lines[(*key, name.value)] = name.start_mark.line + 1
            if name.value in mapping:
                raise InputError("this key is given twice. Remove one.", (*key, name.value))
            mapping[name.value] = convert(value, (*key, name.value))
        return {name: value for name, value in mapping.items() if value is not None or "params" in key}

    document = yaml.compose(text, Loader=yaml.BaseLoader)
    if not isinstance(document, yaml.MappingNode):
        raise InputError("expected keys such as `data:` and `champion:`. `pdbench init DATA` drafts a config.")
    return convert(document, ())


def _plain_scalar(text: str, untyped: bool) -> Any:
    """Where no schema gives the type (a class's own arguments), follow YAML 1.2."""
    if text in ("", "~", "null"):
        return None
    if untyped and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if untyped and re.fullmatch(r"[-+]?[0-9]{1,100}", text):
        return int(text)
    if untyped and re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return float(text)
    return text


def _validate(document: dict[str, Any], origin: Origin) -> Config:
    try:
        config = Config.model_validate(document)
    except ValidationError as errors:
        raise origin.locate(_explain(errors.errors()[0], document)) from None
    config._origin = origin
    return config


def _explain(error: Any, document: Any) -> InputError:
    key: Key = ()
    for part in error["loc"]:  # pydantic's path also holds union tags, which the user never wrote
        if (isinstance(document, dict) and part in document) or (isinstance(document, list) and isinstance(part, int)):
            key, document = (*key, part), document[part]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.problem, (*key, *cause.key))
    if error["type"] == "missing":
        return InputError(f"the key `{error['loc'][-1]}` is missing. Add it.", key)
    if error["type"].startswith("union_tag"):
        found = f"'{error['ctx']['tag']}'" if "tag" in error["ctx"] else "none"
        return InputError(
            f"expected scored, woe_logistic, xgboost, sklearn or calibrated, found {found}.", (*key, "type")
        )
    expected = "Expected keys and values" if error["type"].startswith("model_") else error["msg"]
    return InputError(f"{expected.replace('Input should be', 'Expected')}, but found {error['input']!r:.80}.", key)
