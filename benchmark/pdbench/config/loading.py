"""Turn a YAML file or a mapping into a `Config`, with errors that name the line."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes
from pydantic import ValidationError

from pdbench.config import limits
from pdbench.config.models import MODEL_TYPES, spec_class
from pdbench.config.section import AnySection
from pdbench.config.study import Config, Origin
from pdbench.support.errors import InputError, Key

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map", "int", "float", "bool")}
MERGE = "<<"
HINT = "expected keys such as `data:` and `champion:`. `pdbench init DATA` drafts a config."


def load_config(source: ConfigLike, folder: Path | None = None) -> Config:
    """Return the validated config. A mapping's paths start in `folder`, by default the working directory."""
    if isinstance(source, Config):
        return source
    if isinstance(source, Mapping):
        return _validate(dict(source), Origin((folder or Path()).resolve()))
    path = Path(source)
    origin = Origin(path.resolve().parent, path.name)
    return _validate(parse_yaml(read_text(path), origin, HINT), origin)


def parse_yaml(text: str, origin: Origin, hint: str) -> dict[str, Any]:
    """Return a file's keys and values, noting their lines in `origin`. `hint` is what to say if it has no keys."""
    try:
        return _parse(text, origin.lines, hint)
    except InputError as error:
        raise origin.locate(error) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, origin.name) from None
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}.", place=origin.name) from None


def detect_encoding(content: bytes | bytearray) -> str | None:
    """Return the first of `ENCODINGS` that the text is valid in.

    The library's own ranking is for prose. On rows of figures it refuses Windows text, or takes UTF-8 for it.
    """
    valid = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    return min((match.encoding for match in valid), key=ENCODINGS.index, default=None)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the path.", place=str(path)) from None
    if len(content) > limits.CONFIG_BYTES:
        problem = f"is over the limit of {limits.CONFIG_BYTES:,} bytes for a config or a review. Is it the data file?"
        raise InputError(problem, place=path.name)
    if not (encoding := detect_encoding(content)):
        raise InputError("is not text. Save it as UTF-8.", place=path.name)
    return content.decode(encoding)


def _parse(text: str, lines: dict[Key, int], hint: str) -> Any:
    """Return the document with scalars left as text, since PyYAML reads `NO` as false and `010` as 8."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=LOADER)):  # before composing, which recurses
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        _check_size(count // 2, depth)
    document = yaml.compose(text, Loader=LOADER)
    if not isinstance(document, yaml.MappingNode):
        raise InputError(hint)
    return _Converter(lines).convert(document, ())


def _check_size(nodes: int, depth: int) -> None:
    if nodes > limits.CONFIG_NODES or depth > limits.CONFIG_DEPTH:
        limit = f"{limits.CONFIG_NODES:,} values and {limits.CONFIG_DEPTH} levels"
        raise InputError(f"with its aliases expanded, the file is over the limit of {limit}.")


class _Converter:
    """Turns YAML nodes into lists, dicts and text, noting the line of each key."""

    def __init__(self, lines: dict[Key, int]) -> None:
        self.lines = lines
        self.nodes = 0

    def convert(self, node: yaml.Node, key: Key, untyped: bool = False) -> Any:
        self._visit(len(key))
        self.lines.setdefault(key, node.start_mark.line + 1)
        if node.tag not in PLAIN_TAGS:
            raise InputError(f"the tag {node.tag} is not supported. Write the value itself.", key)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*key, position), untyped) for position, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _plain_scalar(node.value, untyped)
        entries = self._entries(node, key, len(key))
        kind = entries["type"].value if "type" in entries else None
        takes_any = isinstance(kind, str) and kind in MODEL_TYPES and spec_class(kind).free_params
        return {
            name: self.convert(value, (*key, name), untyped or (takes_any and name == "params"))
            for name, value in entries.items()
        }

    def _entries(self, node: yaml.Node, key: Key, depth: int) -> dict[str, yaml.Node]:
        """Return a mapping's own entries, then those that `<<` merges in and it does not override."""
        self._visit(depth)
        if not isinstance(node, yaml.MappingNode):
            raise InputError(f"`{MERGE}` merges keys and values, such as an alias of another model.", key)
        entries: dict[str, yaml.Node] = {}
        for name, value in node.value:
            self._visit(depth)
            if not isinstance(name, yaml.ScalarNode):
                raise InputError("a key must be plain text.", key)
            if name.value in entries:
                self.lines[(*key, name.value)] = name.start_mark.line + 1
                raise InputError("this key is given twice. Remove one.", (*key, name.value))
            self.lines.setdefault((*key, name.value), name.start_mark.line + 1)
            entries[name.value] = value
        if merged := entries.pop(MERGE, None):
            for each in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                entries = self._entries(each, key, depth + 1) | entries
        return entries

    def _visit(self, depth: int) -> None:
        self.nodes += 1
        _check_size(self.nodes, depth)


def _plain_scalar(text: str, untyped: bool) -> Any:
    """Where no schema gives the type (a class's own arguments), follow YAML 1.2."""
    if text in ("", "~", "null") or (untyped and text in ("None", "Null", "NULL")):
        return None
    if untyped and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if untyped and re.fullmatch(r"[-+]?[0-9]{1,100}", text):
        return int(text)
    if untyped and re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return float(text)
    return text


def _syntax_error(error: yaml.MarkedYAMLError, name: str) -> InputError:
    # A key with no colon is noticed only on the next line.
    mark = error.context_mark if "simple key" in (error.context or "") else error.problem_mark
    fix = (
        "Indent with plain spaces, put a space after each `:` and `-`, close every bracket, and put 'single quotes' "
        "around a value that holds any of , : % ? * \\"
    )
    return InputError(f"is not valid YAML: {error.problem}. {fix}", place=f"{name}:{mark.line + 1 if mark else 1}")


def _validate(document: dict[str, Any], origin: Origin) -> Config:
    config = validated(Config, document, origin)
    config._origin = origin
    return config


def validated(section: type[AnySection], document: dict[str, Any], origin: Origin) -> AnySection:
    """Return the section, or raise its first fault as an `InputError`."""
    try:
        return section.model_validate(document)
    except ValidationError as errors:
        raise origin.locate(_explain(errors.errors()[0], document)) from None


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
        *others, last = MODEL_TYPES
        return InputError(f"expected {', '.join(others)} or {last}, found {found}.", (*key, "type"))
    expected = "Expected keys and values" if error["type"].startswith("model_") else error["msg"]
    return InputError(f"{expected.replace('Input should be', 'Expected')}, but found {error['input']!r:.80}.", key)
