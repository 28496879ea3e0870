"""Reads dates and times from text, which must read one way only."""

import polars as pl

from polars_imb.errors import InputError, listed

_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y")
_CLOCKS = ("", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %H:%M:%S%.f%#z", "T%H:%M:%S%.f%#z")


def read_times(text: pl.Series, name: str, format: str | None, remedy: str) -> pl.Series:
    text = text.str.strip_chars().replace("", None)

    def read(values: pl.Series, spelling: str) -> pl.Series:
        if any(clock in spelling for clock in ("%H", "%I", "%T", "%R", "%s")):
            return values.str.to_datetime(spelling, strict=False)
        return values.str.to_date(spelling, strict=False)

    if not len(sample := text.drop_nulls().head(1)):
        return text.cast(pl.Date)
    spellings = [format] if format else [date + clock for date in _DATES for clock in _CLOCKS]
    tried = [read(text, each) for each in spellings if not read(sample, each).has_nulls()]
    # A year of two digits would be read as one in the first century.
    whole = [
        each for each in tried if each.null_count() == text.null_count() and not (each.dt.year() < 1000).any()
    ]
    if not whole:
        wrong = text.filter(tried[0].is_null()).drop_nulls() if tried else sample
        raise InputError(
            f"Cannot read {listed(wrong.head(3)) or listed(sample)} in {name!r} as a time. {remedy}"
        )
    if any(not each.equals(whole[0]) for each in whole):
        raise InputError(f"In {name!r}, {listed(sample)} may have the day or the month first. {remedy}")
    return whole[0]
