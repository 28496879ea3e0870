"""Lays out the periods that a run covers."""

import datetime
import zoneinfo
from dataclasses import dataclass

import polars as pl

from polars_imb.engines.sources.times import read_times
from polars_imb.errors import InputError
from polars_imb.jobs.file import Time

_EVERY = frozendict(day="1d", week="1w", month="1mo")


@dataclass(frozen=True)
class Window:
    """Whole periods, from `start` up to `end`. Those from `mature_end` on still wait for labels."""

    time: Time
    as_of: datetime.datetime
    start: datetime.date
    mature_end: datetime.date
    end: datetime.date

    @classmethod
    def of(cls, time: Time, as_of: datetime.datetime, maturity_days: int) -> Window:
        zone, every = zoneinfo.ZoneInfo(time.zone), _EVERY[time.period]
        local = as_of.astimezone(zone) if as_of.tzinfo else as_of.replace(tzinfo=zone)
        days = pl.Series([local.date(), local.date() - datetime.timedelta(maturity_days)]).dt.truncate(every)
        start = days.dt.offset_by(f"-{time.lookback}{every[1:]}")[0]
        if days[1] <= start:
            raise InputError(
                f"With maturity_days = {maturity_days}, no {time.period} of the lookback is mature. "
                "Lengthen it."
            )
        return cls(time, local, start, days[1], days[0])

    @property
    def starts(self) -> pl.Series:
        """Of every period, and then the end."""
        return pl.date_range(self.start, self.end, _EVERY[self.time.period], eager=True)

    def stored(self, moment: datetime.date, dtype: pl.DataType, name: str) -> pl.Expr:
        """A local day's start, or a time, as the column would store it. Files can then skip rows by it."""
        if not isinstance(moment, datetime.datetime):
            moment = datetime.datetime.combine(moment, datetime.time(), self.as_of.tzinfo)
        if not isinstance(dtype, pl.Datetime):
            return pl.lit(moment.date())
        stored = moment.astimezone(zoneinfo.ZoneInfo(dtype.time_zone or self._stored_zone(name)))
        return pl.lit(stored if dtype.time_zone else stored.replace(tzinfo=None), dtype)

    def _stored_zone(self, name: str) -> str:
        if self.time.stored_zone is None and self.time.zone != "UTC":
            raise InputError(
                f'The times in {name!r} name no zone. Say which they are in, such as stored_zone = "UTC".'
            )
        return self.time.stored_zone or "UTC"

    def period_of(self, column: str, dtype: pl.DataType, name: str) -> pl.Expr:
        """By a search among the periods' starts, which is far quicker than converting every time."""
        starts = self.starts
        stored = pl.select(pl.concat([self.stored(day, dtype, name) for day in starts])).to_series()

        def search(times: pl.Series) -> pl.Series:
            place = (
                stored.to_physical()
                .to_numpy()
                .searchsorted(times.to_physical().fill_null(0).to_numpy(), "right")
            )
            return starts.gather((place - 1).clip(0)).set(times.is_null(), None)

        return pl.col(column).map_batches(search, pl.Date, is_elementwise=True)


def with_times(rows: pl.LazyFrame, column: str, name: str, format: str | None) -> pl.LazyFrame:
    """With this column as dates or times."""
    dtype = rows.collect_schema()[column]
    if dtype == pl.Date or isinstance(dtype, pl.Datetime):
        return rows
    if dtype != pl.String:
        raise InputError(f"Column {name!r} must hold dates or times, but holds {dtype}. Cast it.")
    frame = rows.collect()
    remedy = "Give the key format, such as '%d/%m/%Y' or '%m/%d/%y'."
    return frame.with_columns(read_times(frame[column], name, format, remedy)).lazy()
