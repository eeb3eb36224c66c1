"""An item of `evaluation.metrics`: a function of the bank's own."""

from typing import Any, Self

from pydantic import Field, model_validator

from pdbench.config.section import Name, Section
from pdbench.schema.catalogue import METRICS, Better, Metric, Unit
from pdbench.support.errors import InputError


class OwnMetric(Section):
    """A function of `(defaulted, pds, weights)` that returns a number. Running the config imports it."""

    function: str = Field(pattern=r"^\w+(\.\w+)+$")
    """Its dotted path, such as `bank.metrics.somers_d`. The path alone will do for the whole item."""
    name: str | None = Field(None, pattern=r"^[A-Za-z]\w{0,59}$")
    """What tables, standards and rules call it. Default: the function's name."""
    label: Name | None = None
    """What the report calls it. Default: its name."""
    better: Better = "neither"
    """Which way is better. With `neither`, a standard's two limits say so."""
    unit: Unit = "number"
    """How the report writes it."""
    ranks: bool = False
    """Whether it reads only the order of the scores, so that a rank has it too and its standard binds both uses."""

    @property
    def key(self) -> str:
        """Return its name in the metrics table."""
        return self.name or self.function.rpartition(".")[2]

    @property
    def entry(self) -> Metric:
        definition = f"The bank's own function, {self.function}."
        judges = "order" if self.ranks else "both"
        return Metric(self.label or self.key, self.unit, self.better, definition, judges=judges, headline="league")  # type: ignore[arg-type]

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"function": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_a_name_of_its_own(self) -> Self:
        if self.key in METRICS:
            example = f"{{function: {self.function}, name: our_{self.key}}}"
            raise InputError(f"pdbench has a metric called '{self.key}'. Give yours another name, as in {example}.")
        return self
