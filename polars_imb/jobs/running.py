"""Runs a job: evaluates, judges the gates, and only then writes anything."""

import datetime
import importlib.metadata
import json
import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from polars_imb import extras
from polars_imb.engines.databases.stored import located
from polars_imb.engines.sources.files import local_files
from polars_imb.errors import InputError
from polars_imb.evaluation.options import CompareOptions, Options, known_to
from polars_imb.evaluation.study import Study, names
from polars_imb.evaluation.tasks import task_of
from polars_imb.jobs import gates, history
from polars_imb.jobs.file import Evaluation, Gate, Job, as_moment, load_job, settings_hash
from polars_imb.jobs.periods import Window
from polars_imb.jobs.places import Places
from polars_imb.jobs.preparing import PERIOD, prepare
from polars_imb.jobs.summary import summary_of
from polars_imb.presentation.cells import worst_status
from polars_imb.reporting.sections import Coverage, Section, section_of
from polars_imb.saving import replace_file
lazy from polars_imb.reporting import page

log = logging.getLogger("polars_imb")


@dataclass(frozen=True)
class JobResult:
    status: str  # "pass", "fail" or "too little data"
    results: pl.DataFrame  # in the history's form
    summary: str  # in Markdown

    @property
    def gates(self) -> pl.DataFrame:
        columns = ["evaluation", "gate", "segment", "model", "class", "value", "status", "note"]
        return self.results.filter(kind="gate").select(columns)


def run_job(path: str | os.PathLike[str], as_of: str | datetime.date | None, *, check: bool) -> JobResult:
    job, moment, places = load_job(Path(path)), as_moment(as_of), Places(Path(path).absolute().parent)
    with places.hiding_secrets():
        outputs = _outputs(job, places, Path(path))
        past = history.read_history(outputs["history"]).filter(job=job.name) if job.history else None
        plans = _for_each(job, job.evaluation, lambda each: _Plan(job, each, places, moment))
        if check:
            _for_each(job, plans, _Plan.check)
            return JobResult(
                worst_status([]), history.SCHEMA.to_frame(), f"The job {job.name!r} is in order.\n"
            )
        sections, tables = zip(*_for_each(job, plans, lambda plan: plan.run(past)), strict=True)
        results = pl.concat(tables)
        status = worst_status(results["status"])
        summary = summary_of(job.name, sections)
        # The report comes last, so that a fault in drawing it loses no result.
        for name, output in outputs.items():
            output.parent.mkdir(parents=True, exist_ok=True)
            if name == "history":
                history.store(output, results)
            else:
                replace_file(
                    output, (summary if name == "summary" else page.html(job.name, sections)).encode()
                )
            log.info("wrote %s to %r", name, getattr(job, name))
    log.log(logging.INFO if status == "pass" else logging.WARNING, "job %r: %s", job.name, status)
    return JobResult(status, results, summary)


def _for_each[Item, Result](job: Job, items: Sequence[Item], step: Callable[[Item], Result]) -> list[Result]:
    """Each item belongs to an evaluation, which its errors name."""
    results = []
    for evaluation, item in zip(job.evaluation, items, strict=True):
        try:
            results.append(step(item))
        except InputError as error:
            raise InputError(f"In the evaluation {evaluation.name!r}: {error}") from None
    return results


def _outputs(job: Job, places: Places, own: Path) -> dict[str, Path]:
    outputs = {
        name: places.path(text) for name in ("history", "summary", "report") if (text := getattr(job, name))
    }
    if job.report:
        extras.require("report")
    taken = {own.resolve()}
    for each in job.evaluation:
        sources = [each.source] if isinstance(each.source, str) else [*each.source.values()]
        sources += [each.labels and each.labels.source, *map(each.options.get, ("qrels", "queries"))]
        taken |= {file.resolve() for file in local_files(places.source(text) for text in sources if text)}
    for name, path in outputs.items():
        if path.resolve() in taken or path.is_dir():
            raise InputError(
                f"The {name} {getattr(job, name)!r} is a folder, an input or another output. Name "
                "another file."
            )
        taken.add(path.resolve())
    return outputs


class _Plan:
    """One evaluation, with what its gates need added to its options."""

    def __init__(self, job: Job, evaluation: Evaluation, places: Places, as_of: datetime.datetime) -> None:
        self._day = (Window.of(evaluation.time, as_of, 0).as_of if evaluation.time else as_of).date()
        self._settings_hash, evaluation = settings_hash(evaluation), evaluation.on(self._day)
        self._job, self._evaluation, self._places, self._as_of = job, evaluation, places, as_of
        options = evaluation.options
        options |= {name: places.source(options[name]) for name in ("qrels", "queries") if name in options}
        given = evaluation.source
        self._source: Any = (
            located(places.source(given), evaluation.table, evaluation.sql)
            if isinstance(given, str)
            else {name: places.source(each) for name, each in given.items()}
        )
        study, task = self._studied(options)
        groupings = [*study.groupings, *(gate.grouping for gate in evaluation.gate), []]
        groupings += [[PERIOD]] * bool(evaluation.time)
        options["by"] = [list(each) for each in dict.fromkeys(map(tuple, sorted(groupings, key=bool)))]
        asked = [each.spelling for each in task.asked]
        if gated := [gate.metric for gate in evaluation.gate if gate.metric not in asked]:
            options["metrics"] = [*dict.fromkeys([*asked, *gated])]
        study, task = self._studied(options)
        self._options, self._needs, self._arm = options, task.needs, names("arm", options.get("arm"))
        for gate in evaluation.gate:
            if gate.against == "baseline" and len(task.models) < 2 and not self._arm:
                raise InputError(
                    f"The gate on {gate.metric} is against the baseline, which needs two models or an arm."
                )
            if gate.on != "estimate" and study.settings is None:
                raise InputError(f'The gate on {gate.metric} reads an interval, but interval is "none".')
            if PERIOD in gate.grouping and evaluation.time and gate.against:
                raise InputError(
                    f"The gate on {gate.metric} is for each period, so it can be against nothing."
                )
            if gate.model is not None and not self._arm and gate.model not in task.models:
                raise InputError(
                    f"The gate on {gate.metric} names the model {gate.model!r}, which is not evaluated."
                )

    def _studied(self, options: dict[str, Any]) -> tuple[Study, Any]:
        keys = (options.get(name) for name in ("arm", "fold", "repeat"))
        study = Study(Options(**known_to(Options, options)), *keys)
        return study, task_of(study, self._source)

    def check(self) -> None:
        evaluation = self._evaluation
        if evaluation.time or evaluation.labels:
            rows = prepare(evaluation, self._needs, self._places, self._as_of, check=True).rows
            self._studied(self._options | {"where": None})[1].check_columns(rows)
        else:
            self._studied(self._options)[1].check_columns(self._source)

    def run(self, past: pl.DataFrame | None) -> tuple[Section, pl.DataFrame]:
        evaluation, options, source, began = self._evaluation, self._options, self._source, time.monotonic()
        coverage, period = None, PERIOD if evaluation.time else None
        if evaluation.time or evaluation.labels:
            prepared = prepare(evaluation, self._needs, self._places, self._as_of, check=False)
            source, coverage, options = prepared.rows, prepared.coverage, options | {"where": None}
            log.info("evaluation %r: %s", evaluation.name, coverage.sentence())
        section = section_of(evaluation.name, source, options, period)
        parts = [history.as_history(section.estimates, "estimate", period)]
        parts += (
            []
            if section.comparison is None
            else [history.as_history(section.comparison, "comparison", period)]
        )
        results = pl.concat(parts).with_columns(evaluation=pl.lit(evaluation.name))
        earlier = (
            None
            if past is None
            else past.filter(
                pl.col("as_of") < self._day, evaluation=evaluation.name, kind="estimate", scope="window"
            )
        )
        judged = [
            history.in_form(
                gates.judge(
                    gate, self._grouping(gate), results, earlier, coverage.empty_periods if coverage else ()
                )
            )
            for gate in evaluation.gate
        ]
        for rows in judged:
            log.info("gate %r: %s", rows["gate"][0], worst_status(rows["status"]))
        results = pl.concat([results, *judged]).with_columns(**self._provenance(results, coverage))
        log.info(
            "evaluation %r: %d results in %.1f s", evaluation.name, results.height, time.monotonic() - began
        )
        trend = results.filter(kind="estimate", scope="period", segment="{}").with_columns(
            day=pl.col("period")
        )
        if earlier is not None and not evaluation.time:
            now = results.filter(kind="estimate", scope="window")
            trend = (
                pl.concat([earlier, history.in_form(now)])
                .filter(segment="{}")
                .with_columns(day=pl.col("as_of"))
            )
        return replace(
            section, coverage=coverage, gates=results.filter(kind="gate"), trend=trend
        ), history.in_form(results)

    def _grouping(self, gate: Gate) -> Sequence[str]:
        own = gate.grouping if gate.against == "baseline" else [*gate.grouping, *self._arm]
        return [*own, *(name for name in names("repeat", self._options.get("repeat")) if name not in own)]

    def _provenance(self, results: pl.DataFrame, coverage: Coverage | None) -> dict[str, pl.Expr]:
        first = results.filter(kind="estimate", scope="window", grouping=pl.col("grouping").first())
        used, dropped = first.unique("segment", keep="first")["n", "dropped"].sum().row(0)
        read = coverage.read if coverage else used + dropped
        versions = {
            name: importlib.metadata.version(name) for name in ("polars-imb", "polars", "duckdb", "numpy")
        }
        values = {
            "format_version": history.VERSION,
            "job": self._job.name,
            "as_of": self._day,
            "settings_hash": self._settings_hash,
            "versions": json.dumps(versions),
            "seed": self._options.get("seed", CompareOptions.seed),
            "rows_read": read,
            "rows_dropped": read - used,
            "run_at": datetime.datetime.now(datetime.UTC),
        }
        return {name: pl.lit(value) for name, value in values.items()}
