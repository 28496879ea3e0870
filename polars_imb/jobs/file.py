"""A job file's keys and their types."""

import dataclasses
import datetime
import hashlib
import json
import tomllib
import zoneinfo
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from polars_imb.errors import InputError, nearest
from polars_imb.evaluation.options import CompareOptions, FoldOptions

_PATHS = ("qrels", "queries")


def _known_zone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise ValueError(f"there is no time zone {name!r}. {nearest(name, zoneinfo.available_timezones())}")
    return name


type Zone = Annotated[str, AfterValidator(_known_zone)]
type Count = Annotated[int, Field(ge=0)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in (key for key in (given if isinstance(given, dict) else ()) if key not in known):
            raise ValueError(f"there is no key {key!r}. {nearest(key, known)}")
        return given


class Time(Strict):
    column: str
    zone: Zone
    period: Literal["day", "week", "month"] = "day"
    lookback: Annotated[int, Field(ge=1, le=10_000)]
    stored_zone: Zone | None = None
    format: str | None = None


class Labels(Strict):
    source: str
    key: str | list[str]
    time: str | None = None
    positives_only: bool = False
    maturity_days: Annotated[int, Field(ge=0, le=36_500)] | None = None


class Gate(Strict):
    metric: str
    name: str | None = None
    on: Literal["estimate", "lower", "upper"] = "estimate"
    against: Literal["baseline", "earlier"] | None = None
    at_least: Annotated[float, Field(allow_inf_nan=False)] | None = None
    at_most: Annotated[float, Field(allow_inf_nan=False)] | None = None
    model: str | None = None
    class_: str | None = Field(None, alias="class")
    by: str | list[str] = []
    runs: Annotated[int, Field(ge=1)] = 1
    min_rows: Count = 0
    min_positives: Count = 0

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("a gate needs at_least or at_most")
        return self

    @property
    def grouping(self) -> list[str]:
        return [self.by] if isinstance(self.by, str) else self.by


def _option_fields() -> dict[str, Any]:
    """The options of `evaluate` and `compare`, as TOML can spell them."""
    spelled: dict[str, Any] = dict.fromkeys((*_PATHS, "where"), str | None)
    spelled["interval"] = Literal["auto", "percentile", "bca", "analytic", "none"]
    options = (*dataclasses.fields(CompareOptions), *dataclasses.fields(FoldOptions))
    return {each.name: (spelled.get(each.name, each.type), each.default) for each in options}


class _Own(Strict):
    name: str
    source: str | dict[str, str]
    table: str | None = None
    sql: str | None = None
    time: Time | None = None
    labels: Labels | None = None
    gate: list[Gate] = []

    @model_validator(mode="after")
    def _labels_can_mature(self) -> Self:
        labels = self.labels
        if (self.table or self.sql) and (labels or self.time):
            raise ValueError(
                "time and labels read files. In a database, choose the days and join the labels in sql"
            )
        if labels and labels.positives_only and labels.maturity_days is None:
            raise ValueError("labels that list only positives need maturity_days")
        if labels and (labels.maturity_days or labels.time) and not self.time:
            raise ValueError("labels with maturity_days or a time need the table [evaluation.time]")
        return self

    @property
    def options(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.model_fields_set - _Own.model_fields.keys()}
        return given | ({"interval": None} if given.get("interval") == "none" else {})

    def on(self, day: datetime.date) -> Self:
        """With the day in the place of `${as_of}`."""
        texts = {name: text for name in ("sql", "where") if (text := getattr(self, name))}
        return self.model_copy(
            update={name: text.replace("${as_of}", day.isoformat()) for name, text in texts.items()}
        )


type Evaluation = _Own
_Evaluation: Any = create_model("Evaluation", __base__=_Own, **_option_fields())


class Job(Strict):
    name: str
    history: str | None = None
    report: str | None = None
    summary: str | None = None
    evaluation: Annotated[list[_Evaluation], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({each.name for each in self.evaluation}) < len(self.evaluation):
            raise ValueError("each evaluation needs a name of its own")
        if not self.history and any(
            gate.against == "earlier" for each in self.evaluation for gate in each.gate
        ):
            raise ValueError('a gate against "earlier" needs the key history')
        return self


def load_job(path: Path) -> Job:
    try:
        return Job.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read the job {str(path)!r}: {error}") from None
    except ValidationError as error:
        faults = {
            _place(each["loc"]): each["msg"].removeprefix("Value error, ")
            for each in reversed(error.errors())
        }
        lines = (f"{place}: {text}" if place else text for place, text in reversed(faults.items()))
        raise InputError(f"In {str(path)!r}, " + "\n".join(lines)) from None


def _place(steps: tuple[int | str, ...]) -> str:
    """Such as evaluation[1].gate[2].on, without the names that pydantic gives to a union's types."""
    keys = {
        *Job.model_fields,
        *_Evaluation.model_fields,
        *Time.model_fields,
        *Labels.model_fields,
        *Gate.model_fields,
    }
    named = (
        f"[{step + 1}]" if isinstance(step, int) else f".{step}"
        for step in steps
        if isinstance(step, int) or step in keys
    )
    return "".join(named).removeprefix(".")


def settings_hash(evaluation: Evaluation) -> str:
    """Of the file's own text, in which secrets are only named."""
    return hashlib.sha256(
        json.dumps(evaluation.model_dump(exclude_unset=True), sort_keys=True).encode()
    ).hexdigest()[:16]


def as_moment(as_of: str | datetime.date | None) -> datetime.datetime:
    """Without a zone, it is taken to be in each evaluation's own."""
    try:
        return (
            datetime.datetime.now(datetime.UTC)
            if as_of is None
            else datetime.datetime.fromisoformat(str(as_of))
        )
    except ValueError:
        raise InputError(f"as_of must be a date such as 2026-03-31, or a time, not {as_of!r}.") from None
