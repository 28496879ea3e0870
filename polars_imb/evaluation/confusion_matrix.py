"""How often each class is predicted as each other one."""

from dataclasses import replace

lazy import polars as pl

from polars_imb.engines.sources.kinds import Source
from polars_imb.evaluation.options import MatrixOptions, Options, taking
lazy from polars_imb.engines.sources.names import typed_keys
lazy from polars_imb.evaluation import result
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.evaluation.tasks.classes import ClassesTask
lazy from polars_imb.metrics.request import checked_choice

_WITHIN = frozendict(true=["actual"], predicted=["predicted"], all=[])


@taking(MatrixOptions)
def confusion_matrix(source: Source, options: MatrixOptions) -> pl.DataFrame:
    """One row for each segment, model, `actual` class and `predicted` class that occur together.

    `value` is their weight, or with `normalize` their share. Scores predict the class with the highest.
    """
    checked_choice("normalize", options.normalize, (*_WITHIN, None))
    study = Study(Options.sharing(options, task="multiclass", metrics="accuracy", interval=None))
    task, tables = ClassesTask(study, source), []
    with task.table() as (table, columns, untyped):
        names = pl.Series(table.names)
        decided = [table.decided([model], None) for model in range(len(task.models))]
        for grouping in study.groupings:
            cells = []
            for name, (engine, [decisions]) in zip(task.models, decided, strict=True):
                flagged, by = decisions.flagged, study.need("key", grouping)
                values = tuple(each for each in (flagged.column, flagged.share) if each)
                reading = replace(columns.reading, identity="identity", values=values)
                view = columns.view(engine, reading, grouping, "truth")
                sums = flagged.sums(view, mass=1).sort("segment", "class")
                keys = view.keys[sums["segment"]].rename({"truth": "actual"})
                cells.append(
                    keys.with_columns(model=pl.lit(name), predicted=sums["class"], value=sums["mass"])
                )
            found = typed_keys(pl.concat(cells), untyped)
            found = found.sort(by, nulls_last=True, maintain_order=True) if by else found
            if options.normalize:
                found = found.with_columns(
                    pl.col("value") / pl.sum("value").over(*by, "model", *_WITHIN[options.normalize])
                )
            found = found.with_columns(
                names.gather(found[name]).rename(name) for name in ("actual", "predicted")
            )
            tables.append(
                result.with_keys(
                    found.select(by), grouping, found.select("model", "actual", "predicted", "value")
                )
            )
    return result.joined(tables)
