"""The tests of PDs against defaults on some loans, each with the understatement that its light would catch."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from pdbench.analyses.grading.lights import Battery, is_two_sided, level_of
from pdbench.analyses.grading.tallies import Tallies
from pdbench.analyses.slicing.slices import Slice
from pdbench.metrics import backtests, power
from pdbench.metrics.backtests import Backtest
from pdbench.metrics.goodness import Counts, groups_to_test, spiegelhalter
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.year_colours import traffic_lights
from pdbench.schema.loans import Ints

LEAST_EXPECTED = 5  # defaults, and goods, for a test that is not exact
COUNTS_YEARS = "The traffic lights count bad years, not how bad they were, so a few very bad ones can pass"


@dataclass
class LevelTests:
    part: Slice
    battery: Battery
    pds: Scores
    counts: Counts
    years: Ints | None
    """The whole year of each test loan."""

    def __post_init__(self) -> None:
        config = self.part.config
        self.run = partial(self.battery.run, self.part)
        self.two_sided = is_two_sided(config)
        self.level = level_of(config)
        self.chi_square_level = config.evaluation.backtests.p_value.amber
        self.binomial = backtests.binomial(*self.counts, two_sided=self.two_sided)
        self.expects_few = self.counts.n * min(self.counts.mean_pd, 1 - self.counts.mean_pd) < LEAST_EXPECTED

    def run_overall(self, by_grade: Tallies) -> None:
        self._run_on_counts()
        self._run_on_years()
        groups = cache(partial(groups_to_test, self.pds))
        self.run(
            "hosmer_lemeshow",
            lambda: groups().test(),
            catches=lambda: power.chi_square(groups().size, groups().mean_pd, self.chi_square_level),
        )
        grades = by_grade.filled()
        self.run(
            "spiegelhalter",
            partial(spiegelhalter, self.pds, self.two_sided),
            catches=partial(power.spiegelhalter, grades.n, grades.mean_pd, self.level),
        )

    def run_in_grade(self) -> None:
        self._run_on_counts()
        self._run_on_years()
        if self.expects_few:
            reason = Undefined(f"the PDs expect fewer than {LEAST_EXPECTED} defaults, or good loans")
            for test in ("hosmer_lemeshow", "spiegelhalter"):
                self.battery.skip(self.part, test, reason)
            return
        n, _, mean_pd = self.counts
        self.run(
            "hosmer_lemeshow",
            partial(backtests.chi_square, *self.counts),
            catches=partial(power.grade_chi_square, n, mean_pd, self.chi_square_level),
        )
        # Within a grade this is close to a normal approximation of the binomial test, and its tail runs high.
        self.run(
            "spiegelhalter",
            partial(spiegelhalter, self.pds, self.two_sided),
            floor=self.binomial,
            catches=lambda: max(self._exact_catches, power.spiegelhalter(np.r_[n], np.r_[mean_pd], self.level)),
        )

    def _run_on_counts(self) -> None:
        n, _, mean_pd = self.counts
        correlation = self.part.config.evaluation.backtests.correlation
        # Where few defaults are expected Jeffreys rejects too often, even with none seen, so the exact test must agree.
        self.run(
            "jeffreys",
            partial(backtests.jeffreys, *self.counts, two_sided=self.two_sided),
            floor=self.binomial if self.expects_few else 0.0,
            catches=lambda: self._exact_catches if self.expects_few else power.jeffreys(n, mean_pd, self.level),
        )
        self.run("binomial", lambda: self.binomial, catches=lambda: self._exact_catches)
        self.run(
            "vasicek",
            partial(backtests.binomial, *self.counts, correlation=correlation, two_sided=self.two_sided),
            catches=partial(power.binomial, n, mean_pd, self.level, correlation),
        )

    def _run_on_years(self) -> None:
        """Years that share obligors, or have few defaults, agree more closely than the tests take them to."""
        if self.years is None:
            for test in ("normal_test", "traffic_lights"):
                self.battery.skip(self.part, test, Undefined("the loans have no dates"))
            return
        worth = self.counts.n / self.part.sample.total
        years = Tallies.of(self.years[self.part.rows], 0, self.pds, worth).filled()
        n, defaults, pds = years.n, years.defaults, years.mean_pd

        def normal_test() -> Backtest:
            test = backtests.normal_test(years.default_rate, pds, two_sided=self.two_sided)
            return test._replace(p_value=max(test.p_value, self.binomial))

        self.run(
            "normal_test",
            normal_test,
            catches=lambda: max(self._exact_catches, power.normal_test(n, defaults, pds, self.level)),
        )
        self.run(
            "traffic_lights",
            partial(traffic_lights, n, defaults, pds, two_sided=self.two_sided),
            floor=self.binomial,
            catches=lambda: max(self._exact_catches, power.traffic_lights(n, pds, self.level)),
            if_green=COUNTS_YEARS if self.binomial < self.level else None,
        )

    @cached_property
    def _exact_catches(self) -> float:
        return power.binomial(self.counts.n, self.counts.mean_pd, self.level)
