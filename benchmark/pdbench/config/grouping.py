"""What the other roles mean beside `data.count`. One that has two readings on a grouped row is refused."""

from typing import TYPE_CHECKING

from pdbench.support.errors import Advice, InputError, Setting

if TYPE_CHECKING:
    from pdbench.config.data import Data

ONE_LOAN_ONLY = ("default_date", "default_when", "exit_when", "exit_date", "scores", "id", "obligor")


def check_grouped_roles(data: "Data") -> None:
    if not data.count:
        if data.amounts_per:
            raise InputError("applies only to grouped rows. Remove it, or add `count`.", ("amounts_per",))
        return
    for key in ONE_LOAN_ONLY:
        if getattr(data, key):
            problem = (
                "needs a row for each loan, but with `count` a row stands for many independent loans, whose defaults "
                "`target` counts. Remove it, or give the loans one to a row."
            )
            raise InputError(problem, (key,))
    for key, name in {"weight": data.weight, "target": data.target and data.target.column}.items():
        if name == data.count:
            raise InputError(f"'{name}' is the `count` too. Name another column, or remove one of the two.", (key,))
    for key in ("exposure", "realised_loss"):
        if (name := getattr(data, key)) and not data.amounts_per:
            readings = Setting("amounts_per", "row"), Setting("amounts_per", "loan")
            fix = Advice("Add {} for a total, which is shared equally, or {} for each loan's own.", *readings)
            raise InputError(f"on a grouped row, '{name}' may be a total or each loan's amount. " + fix, (key,))
