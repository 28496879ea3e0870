"""Looks for the usual ways in which results on rare classes mislead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

lazy import polars as pl

from polars_imb.decisions.options import AuditOptions
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError, listed
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.decisions import findings
lazy from polars_imb.engines.labels import WHOLE_FLOAT
lazy from polars_imb.engines.protocol import Outputs
lazy from polars_imb.engines.sources.names import typed_keys
lazy from polars_imb.engines.sources.needs import Need
lazy from polars_imb.engines.sources.opening import read_source
lazy from polars_imb.evaluation import result
lazy from polars_imb.evaluation.evaluate import table_of
lazy from polars_imb.evaluation.scored import Scored
lazy from polars_imb.evaluation.study import Study, names
lazy from polars_imb.evaluation.tasks.binary import BinaryTask
lazy from polars_imb.metrics.algebra import ratio
lazy from polars_imb.metrics.statistics import Tally

_OF_SCORES = ("average_precision", "roc_auc", "observed_expected", "calibration_slope")
# Strict, since every segment is tested.
_INTERVALS = frozendict(confidence=0.999, replicates=300)


@taking(AuditOptions)
def audit(source: Source, options: AuditOptions) -> pl.DataFrame:
    """One row for each finding, with its `figures` and a `remedy`. A healthy table has none."""
    ids = names("id", options.id)
    if (options.train is not None and not ids) or (ids and options.fold is None and options.train is None):
        raise InputError("A leak is found from id, together with fold or train.")
    metrics = ["prevalence", *_OF_SCORES[: 4 if options.higher_is_positive else 2] * bool(options.score)]
    metrics += ["accuracy"] * (options.threshold is not None or bool(options.prediction))
    study = Study(Options.sharing(options, metrics=metrics, **_INTERVALS), options.fold, options.repeat, *ids)
    task, tables, repeat = BinaryTask(study, source), [], names("repeat", options.repeat)
    with Scored.open(study, source) as opened:
        evaluator = task.evaluator(opened)
        for by in study.groupings:
            grouping = [*by, *(name for name in repeat if name not in by)]
            evaluated = partial(table_of, study.options, evaluator, task.models, grouping)
            found = evaluated(bare=True)
            found = evaluated() if findings.needs_intervals(found) else found
            ties = [_ties(opened.of_scores([name], grouping), name) for name in names("score", options.score)]
            tables.append(findings.of_segments(_wide(found, ties)))
        if options.fold is not None:
            by_fold = replace(opened, grouping=[*repeat, options.fold])
            counts = _keyed(by_fold, by_fold.view.counts.with_columns(model=pl.lit(None, pl.String)))
            tables.append(findings.of_folds(counts))
        tables += [findings.of_leaks([*_leaks(opened, options, ids)])]
    return result.joined(tables)


def _keyed(table: Scored, columns: pl.DataFrame) -> pl.DataFrame:
    return result.with_keys(typed_keys(table.view.keys, table.untyped), table.grouping, columns)


def _ties(table: Scored, model: str) -> pl.DataFrame:
    def outputs(t: Tally) -> Outputs:
        pairs = t.table.reduce("pairs", "max", t.all_pos * t.all_neg)
        return {"tied": ratio(t.table.reduce("tied_pairs", "sum", t.pos * t.neg), pairs)}

    found = table.view.reduce_tally(0, outputs, [], positive_cells=False).hstack(table.ends(0))
    return _keyed(table, found.with_columns(model=pl.lit(model)))


def _wide(found: pl.DataFrame, ties: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A row for each segment and model, with each metric's estimate and ends."""
    keys = found.columns[: found.columns.index("model") + 1]
    values = (
        pl.col(column).filter(pl.col("metric") == name).first().alias(name + suffix)
        for name in ("prevalence", "accuracy", *_OF_SCORES)
        for column, suffix in (("estimate", ""), ("lower", "_lower"), ("upper", "_upper"))
    )
    wide = found.group_by(keys, maintain_order=True).agg(pl.first("n", "positives"), *values)
    if not ties:
        return wide.with_columns(pl.lit(None, pl.Float64).alias(name) for name in ("tied", "min", "max"))
    return wide.join(pl.concat(ties), keys, "left", nulls_equal=True, maintain_order="left")


def _leaks(table: Scored, options: AuditOptions, ids: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Counts of shared ids, and how to say so."""
    if not ids:
        return
    keys, engine = table.study.need("key", ids), table.engine

    def described(shared: pl.DataFrame, where: str) -> tuple[int, str]:
        distinct = shared.select(keys).unique(maintain_order=True)
        examples = listed(row if len(row) > 1 else row[0] for row in distinct.head(4).rows())
        return distinct.height, f"{distinct.height:,} ids lie in {where}, such as {examples}"

    if options.fold is not None:
        fold, *repeat = table.study.need("key", [options.fold, options.repeat])
        ends = engine.ends([*keys, *repeat], [fold]).drop_nulls(keys)
        yield described(ends.filter(pl.col(fold) != pl.col(f"least_{fold}")), "more than one fold")
    if options.train is not None:
        trained, _ = read_source(
            options.train, [Need(name, "key", key) for name, key in zip(ids, keys, strict=True)]
        )
        tested = engine.ends(keys, table.study.need("label", [table.study.label()])).select(keys)
        if trained.schema != tested.schema:
            trained, tested = (
                each.select(pl.all().cast(pl.String).str.replace(*WHOLE_FLOAT)) for each in (trained, tested)
            )
        yield described(
            tested.join(trained, keys, "semi", maintain_order="left"), "both the training and the test table"
        )
