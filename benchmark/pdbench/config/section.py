"""What every part of the config shares: unknown keys are errors, and scalars are converted by the schema."""

import difflib
import re
from collections.abc import Collection, Iterable
from types import NoneType
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import core_schema

from pdbench.support.errors import InputError


class OneOrMore:
    """Annotates a list that may be written as its one item."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        def listed(given: Any) -> Any:
            return [given] if isinstance(given, str | int | float) else given

        return core_schema.no_info_before_validator_function(listed, handler(source))

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


# The published schema allows numbers, since an editor takes the name 2020 for one.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number"}]}),
]
Names = Annotated[list[Name], OneOrMore]


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence offering the nearest choice, or the choices when none is near."""
    known = list(choices)
    by_lower = {choice.lower(): choice for choice in known}
    if len(items := re.split(r"\s*[,;]\s*", word)) > 1 and items[0].lower() in by_lower:
        return f"Write a list in brackets, as in [{items[0]}, {items[1]}]."
    if nearest := difflib.get_close_matches(word[:200].lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Choose from: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."


def check_known(names: Iterable[str], known: Collection[str], *key: str | int) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"'{name}' is not among the features. {suggest(str(name), known)}", (*key, name))


class Section(BaseModel):
    """A mapping in the config. A validator raises `InputError` with a key relative to its own section."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    def changed(self, **keys: Any) -> Self:
        """Return a copy with these keys replaced, unchecked."""
        return self.model_copy(update=keys)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in given:
            if key not in known:
                raise InputError(f"unknown key. {suggest(str(key), known)}", (str(key),))
        # A key with nothing after it takes its default, unless null is itself a setting.
        return {
            key: each for key, each in given.items() if each is not None or NoneType in get_args(known[key].annotation)
        }


AnySection = TypeVar("AnySection", bound=Section)
