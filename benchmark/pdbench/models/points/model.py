"""A table of points as a frozen model."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from scipy.special import expit

from pdbench.config import Config
from pdbench.data.codes import evident_codes
from pdbench.data.sources.header import name_key
from pdbench.models.external.model import ExternalModel, Input, model_path
from pdbench.models.grid import as_text, is_amount
from pdbench.models.points.bins import NO_BIN, question
from pdbench.models.points.characteristic import Characteristic
from pdbench.models.points.labels import FOR_MISSING, SPECIAL
from pdbench.models.points.reading import read_rows
from pdbench.models.points.spec import PointsTable
from pdbench.models.points.unused import check_spelling, check_units
from pdbench.schema.findings import UNUSED_BIN, Finding
from pdbench.schema.loans import Book, Floats
from pdbench.schema.replicas import Binned
from pdbench.schema.tables import FEATURE, FOLD, MODEL, TableSchema, count, number, text
from pdbench.support.errors import InputError
from pdbench.support.files import json_bytes

# The file itself is not kept: a workbook's other sheets may hold loans, and a model may be published.
BINS = "bins.json"
PLAUSIBLE_PDS = (1e-6, 0.95)
MANY_OTHERS = 0.02  # of the loans
POINTS = TableSchema(
    "points",
    "A `scorecard` model's table, as it was read.",
    {
        **MODEL,
        **FOLD,
        **FEATURE,
        "bin": text("As it was written."),
        "points": number("Added to a loan's score."),
        "position": count("The row's place, from 0. Sort by it."),
    },
)


class PointsModel(ExternalModel):
    """A loan's score is the base score plus the points of its bin of each characteristic."""

    table_schemas: ClassVar = (POINTS,)
    batch: ClassVar = 262_144

    @classmethod
    def open(cls, spec: PointsTable, config: Config) -> Self:
        path = model_path(config, spec.table)
        rows = read_rows(spec, path)
        data = config.data
        spelt = {name_key(name): name for name in [*data.special_values, *data.derive, *data.features]}
        characteristics = []
        for written, bins in rows.bins.items():
            name = written if written in data.features else spelt.get(name_key(written), written)
            special = tuple(data.special_values.get(name, ()))
            if bins:
                characteristics.append(asdict(Characteristic(name, tuple(bins), special, rows.decimal, spec.edges)))
        return cls.of(
            {BINS: json_bytes(characteristics, indent=1)},
            **spec.model_dump(include={"points", "odds", "pdo", "higher_is", "accept_unused"}),
            base=rows.base,
            file=path.name,
            sha256=rows.sha256,
            without_points=[name for name, bins in rows.bins.items() if not bins],
        )

    @cached_property
    def characteristics(self) -> list[Characteristic]:
        return TypeAdapter(list[Characteristic]).validate_python(json.loads(self.files[BINS]))

    @property
    def sha256(self) -> str:
        return str(self.settings["sha256"])

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {
            each.name: Input("categorical", tuple(each.levels)) if each.levels else Input()
            for each in self.characteristics
        }

    @property
    def description(self) -> str:
        settings = self.settings
        size = len(self.characteristics)
        words = f"the points of {size} characteristic{'s' * (size > 1)} in {settings['file']}"
        words += f", on a base score of {settings['base']:g}" if settings["base"] else ""
        if unused := settings["without_points"]:
            words += f"; it gives no points for {', '.join(unused[:10])}{' and others' * (len(unused) > 10)}"
        return words

    def points_by_feature(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return each loan's points from each characteristic. With the base score, they add up to its score."""
        frame = self.conformed(frame)
        points = {each.name: each.points.take(each.bins_of(frame[each.name])) for each in self.characteristics}
        return pd.DataFrame(points, frame.index)

    def contributions(self, frame: pd.DataFrame) -> dict[str, Floats]:
        """Return each characteristic's term in the log-odds of default."""
        return {str(name): self._slope * points.to_numpy() for name, points in self.points_by_feature(frame).items()}

    def scores(self, frame: pd.DataFrame) -> Floats:
        """Return the scores of loans whose columns are conformed."""
        scores = np.full(len(frame), float(self.settings["base"]))
        for each in self.characteristics:
            scores += each.points_of(frame[each.name])
        if np.isnan(scores).any():
            self.points_by_feature(frame)  # asks about the first value that has no bin
        return scores

    def binned(self, book: Book) -> dict[str, Binned]:
        """Return the bin of each loan of a book, by characteristic."""
        binned = {}
        for each in self.characteristics:
            column = _column(book, each.name)
            zero = NO_BIN if column.dtype == "category" else each.bin_of_zero
            labels = [own.label for own in each.bins]
            found = each.bins_of(column).astype(np.int16)
            binned[each.name] = Binned(found, labels, each.points, each.bin_called(FOR_MISSING), zero)
        return binned

    def explain(self) -> dict[str, pd.DataFrame]:
        rows = [("base score", "", self.settings["base"])] if self.settings["base"] else []
        rows += [(each.name, own.label, own.points) for each in self.characteristics for own in each.bins]
        return {"points": pd.DataFrame(rows, columns=["feature", "bin", "points"]).assign(position=range(len(rows)))}

    def unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        """The table says what every level scores, or else the loans are refused."""
        return {}

    def check(self, book: Book) -> None:
        """Score every loan, a column at a time, so that a value with no bin is asked about before any fit."""
        scores = np.full(len(book.loans), float(self.settings["base"]))
        for each in self.characteristics:
            column = _column(book, each.name)
            scores += each.points.take(each.bins_of(column))
            accepted = self._is_accepted(each)
            if column.dtype == "category":
                if not accepted:
                    check_spelling(each, column)
            elif each.has_ranges:
                values = column.to_numpy()
                amounts = values[is_amount(values, [*each.special, *each.number_line.codes])]
                _check_amounts(each, amounts)
                if not accepted:
                    check_units(each, amounts)
        lowest, highest = PLAUSIBLE_PDS
        if not lowest < self.pds_of(np.median(scores)) < highest:
            scale = "`points: {points:g}`, `odds: {odds:g}` and `pdo: {pdo:g}`".format(**self.settings)
            raise InputError(
                f"the loans score from {scores.min():g} to {scores.max():g}, which with {scale} is a typical PD of "
                f"{self.pds_of(np.median(scores)):.4%}. Check those, and whether the table lacks a row `base score`.",
                ("table",),
            )

    def findings(self, name: str, book: Book) -> Iterator[Finding]:
        """A level may be called something else altogether, as `owner` is `OWN`, and so be left to `(other)`."""
        for each in self.characteristics:
            column = _column(book, each.name)
            if column.dtype != "category" or self._is_accepted(each):
                continue
            absent, unlisted = each.unmatched(column.cat.remove_unused_categories().cat.categories.tolist())
            loans = np.bincount(each.bins_of(column), minlength=len(each.bins))
            empty = [own for own, held in zip(each.bins, loans, strict=True) if not held and own in absent.values()]
            if empty and (share := column.isin(unlisted).mean()) >= MANY_OTHERS:
                message = (
                    f"In the table of {name}, no loan has {each.name} {empty[0]}, while {share:.0%} of the loans have "
                    "a level that no bin lists, and get the points for other levels. Check the table's spelling."
                )
                yield Finding(UNUSED_BIN, message, each.name, name)

    def _is_accepted(self, characteristic: Characteristic) -> bool:
        return name_key(characteristic.name) in map(name_key, self.settings.get("accept_unused", ()))

    def _pds(self, frame: pd.DataFrame) -> Floats:
        return self.pds_of(self.scores(frame))

    def pds_of(self, scores: Floats) -> Floats:
        return expit(self._slope * (scores - self.settings["points"]) - math.log(self.settings["odds"]))

    @property
    def _slope(self) -> float:
        """Return what a point adds to the log-odds of default."""
        return float(math.log(2) / self.settings["pdo"] * (-1 if self.settings["higher_is"] == "safer" else 1))


def _column(book: Book, name: str) -> pd.Series:
    """Return a feature's values by their row in the source, for a question to point at."""
    column = book.features.window(slice(0, len(book.loans)), [name])[name]
    return column.set_axis(pd.Index(book.loans.row, name="row"))


def _check_amounts(characteristic: Characteristic, amounts: Floats) -> None:
    """Ask where every amount has a bin, but evidently not the one that was meant."""
    name, line = characteristic.name, characteristic.number_line
    if not len(amounts):
        return
    in_percent = next((each for each in characteristic.bins if "%" in each.label.replace("%,%", "")), None)
    top = max((abs(end.value) for span in line.spans for end in span[:2] if math.isfinite(end.value)), default=math.inf)
    if in_percent and np.quantile(np.abs(amounts), 0.75) > max(1, 5 * top):
        problem = f"{in_percent} is read as a fraction, but the column holds amounts such as {np.median(amounts):g}."
        raise question(name, f"{problem} If those are percentages, remove the % signs from the bins.")
    special = characteristic.bin_called([SPECIAL])
    if special != NO_BIN and not characteristic.special and (codes := evident_codes(amounts)):
        listed = ", ".join(map(as_text, codes))
        problem = f"which codes does {characteristic.bins[special]} stand for? The column holds {listed}."
        raise question(name, f"{problem} List them under `data.special_values`, or remove the row if there are none.")
