"""What the `params:` of the trained model types share. A value left out is chosen from the data."""

from typing import Annotated, Any

from pydantic import Field, ValidationError

from pdbench.config.section import Section
from pdbench.support.errors import InputError

Share = Annotated[float, Field(gt=0, le=1)]
Penalty = Annotated[float, Field(ge=0, le=1e9)]


def checked(params: type[Section], given: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that are not None, holding a Python caller to the same rules as a config."""
    try:
        return params(**given).model_dump(exclude_none=True)
    except ValidationError as errors:
        error = errors.errors()[0]
        problem = getattr(error.get("ctx", {}).get("error"), "problem", f"{error['msg']}, not {error['input']!r:.80}.")
        raise InputError(problem, ("params", *error["loc"][:1])) from None
