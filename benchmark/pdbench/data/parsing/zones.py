"""The calendar day of a timestamp, which depends on where the clock was."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.parsing.date_texts import TIME_OF_DAY
from pdbench.data.sources.table import Column, by_row, flags
from pdbench.schema.loans import Dates, Flags, Ints
from pdbench.support.errors import Advice, Setting

HOUR = 3_600
DAY = 86_400
# Midnight anywhere east of Greenwich is 10:00 or later in UTC, on the day before, and on a quarter of an hour.
EARLIEST_MIDNIGHT = 10 * HOUR
ZONE_STEP = HOUR // 4
# Real times of day are many. Midnights are few: summer and winter time, in a few countries.
MOST_MIDNIGHTS = 6
FEWEST_ROWS = 10  # with a time of day, below which that pattern may be chance


class Clock(NamedTuple):
    """Each row's time of day as written and its offset from UTC, in seconds. With no zone the offset is 0."""

    time: Ints
    offset: Ints

    @classmethod
    def of_typed(cls, values: pa.ChunkedArray) -> tuple[Dates, Self | None]:
        """Return the days as written, and their clock unless they are plain dates."""
        zoned = bool(getattr(values.type, "tz", None))
        stored = values.to_numpy()
        written = pc.local_timestamp(values).to_numpy() if zoned else stored
        days = written.astype("M8[D]")
        time = (written - days).astype("m8[s]").view("i8")
        if not (time > 0).any():
            return days, None
        return days, cls(time, (written - stored).astype("m8[s]").view("i8"))

    @classmethod
    def of_texts(cls, texts: pa.Array, codes: Ints) -> Self | None:
        """`codes` gives each row's text."""
        matched = pc.extract_regex(texts, TIME_OF_DAY)
        if matched.null_count == len(matched):
            return None

        def number(name: str) -> Ints:
            digits = pc.struct_field(matched, name).fill_null("")
            return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()

        def says(name: str, text: str) -> Flags:
            return flags(pc.equal(pc.utf8_upper(pc.struct_field(matched, name)), text))

        hour = number("hour")
        hour = np.where(says("half", "PM"), hour % 12 + 12, np.where(says("half", "AM"), hour % 12, hour))
        time = hour * HOUR + number("minute") * 60 + number("second")
        offset = (number("zone_hours") * HOUR + number("zone_minutes") * 60) * np.where(says("sign", "-"), -1, 1)
        return cls(by_row(time, codes, 0), by_row(offset, codes, 0))


def local_days(column: Column, days: Dates, clock: Clock) -> Dates:
    """Return the days in `time_zone` or, without one, as written. A value written at midnight is a plain date."""
    timed = ~np.isnat(days) & (clock.time > 0)
    zone = column.table.options.time_zone
    if not zone:
        _check_days_are_local(column, clock, timed)
        return days
    in_utc = ~np.isnat(days) & (clock.offset == 0)
    if len(np.unique(clock.time[in_utc])) > MOST_MIDNIGHTS:  # among real times of day, midnight is one more
        timed |= in_utc
    instants = days[timed] + (clock.time - clock.offset)[timed].astype("m8[s]")
    local = days.copy()
    local[timed] = pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy().astype("M8[D]")
    column.count(f"times that fall on another day in {zone}", timed & (local != days))
    return local


def _check_days_are_local(column: Column, clock: Clock, timed: Flags) -> None:
    """Ask about what looks like another zone's midnight, shown on the evening before."""
    in_utc = timed & (clock.offset == 0)
    times = pd.unique(clock.time[in_utc])
    midnights = len(times) <= MOST_MIDNIGHTS and not (times % ZONE_STEP).any()
    unsure = in_utc & midnights & (clock.time >= EARLIEST_MIDNIGHT)
    western = timed & (clock.offset < 0)
    if ((clock.time - clock.offset)[western] == DAY).all():
        unsure |= western
    if unsure.any() and np.count_nonzero(timed) >= FEWEST_ROWS:
        answers = Advice(
            ", so each date may be a day early. Add the zone in which they are dates, as in {}, or {} for the days in "
            "UTC.",
            Setting("time_zone", "Europe/Berlin"),
            Setting("time_zone", "UTC"),
        )
        column.ask(unsure, f"the times in '{column.name}' look like midnight in another time zone", answers)
