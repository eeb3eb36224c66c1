"""What every part of the config shares: unknown keys are errors, and scalars are converted by the schema."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator

from pdbench.errors import InputError


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
OneOrMore = BeforeValidator(_as_list)
Names = Annotated[list[Name], OneOrMore]


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence offering the nearest choice, or the choices when none is near."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."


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

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    raise InputError(f"unknown key. {suggest(str(key), known)}", (str(key),))
        return given
