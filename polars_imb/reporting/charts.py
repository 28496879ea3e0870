"""Altair charts, each from a source and the options of `evaluate`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_imb.decisions.bands import reliability as reliability_table
from polars_imb.decisions.curves import curve
from polars_imb.errors import InputError
from polars_imb.evaluation.confusion_matrix import confusion_matrix
from polars_imb.evaluation.evaluate import evaluate
from polars_imb.evaluation.residuals import residuals as residual_table
from polars_imb.evaluation.study import names
from polars_imb.presentation import cells
from polars_imb.reporting.sections import call

type Given = Mapping[str, Any]

_POINTS, _MOST_CLASSES, _MOST_LINES = 200, 25, 12
_COLOURS = ["#2563a8", "#d9730d", "#2e8b6b", "#8a4fb0", "#b8434e", "#6b7280", "#0e9fb5", "#a08a00"]
_GREY = "#8a919c"


def _chart(table: pl.DataFrame) -> Any:
    return alt.Chart(alt.InlineData(values=table.to_dicts()))


def _by_line(table: pl.DataFrame) -> Any:
    """A colour for each model and segment."""
    keys = table.columns[: table.columns.index("grouping")]
    named = table.select(*keys, "grouping", "model")
    distinct = named.unique(maintain_order=True)
    if distinct.height > _MOST_LINES:
        raise InputError(
            f"A chart shows up to {_MOST_LINES} lines, not {distinct.height:,}. Use fewer segments."
        )
    texts = [
        cells.model_name(row) + (f", {cells.segment_name(row, keys)}" if row["grouping"] else "")
        for row in distinct.rows(named=True)
    ]
    lines = named.join(
        distinct.with_columns(line=pl.Series(texts)),
        named.columns,
        "left",
        nulls_equal=True,
        maintain_order="left",
    )
    shown = table.drop(keys).with_columns(lines["line"]).with_row_index("place")
    return _chart(shown).encode(color=_colour("line", texts), order="place:Q")


def _colour(field: str, order: list[str]) -> Any:
    return alt.Color(
        f"{field}:N",
        title=None,
        scale=alt.Scale(domain=order, range=_COLOURS),
        legend=alt.Legend(orient="bottom", columns=3, symbolOpacity=1),
    )


def _guide(points: list[tuple[float, float]], x: str, y: str) -> Any:
    table = pl.DataFrame(points, {x: pl.Float64, y: pl.Float64}, orient="row")
    return (
        _chart(table).mark_line(color=_GREY, strokeDash=[4, 4], strokeWidth=1).encode(x=f"{x}:Q", y=f"{y}:Q")
    )


def _share(channel: Any, field: str, title: str) -> Any:
    return channel(
        f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%", tickCount=5)
    )


def _titled(chart: Any, title: str, subtitle: str) -> Any:
    return chart.properties(title=alt.Title(title, subtitle=subtitle, anchor="start"), width=300, height=220)


def _curve(source: Any, options: Given, *metrics: str) -> pl.DataFrame:
    changes = {"kind": "gains", "points": _POINTS, "metrics": metrics, "interval": None, "amount": None}
    found: pl.DataFrame = call(curve, source, options, **changes)
    return found


def pr(table: pl.DataFrame) -> Any:
    table = table.drop_nulls("precision")
    line = (
        _by_line(table)
        .mark_line(interpolate="step-before")
        .encode(_share(alt.X, "recall", "Recall"), _share(alt.Y, "precision", "Precision"))
    )
    bases = table.filter(
        pl.col("threshold")
        == pl.col("threshold").last().over(table.columns[: table.columns.index("threshold")])
    )["precision"].unique()
    guides = [_guide([(0, base), (1, base)], "recall", "precision") for base in bases.drop_nulls()]
    return _titled(
        alt.layer(*guides, line), "Precision and recall", "Dashed: the prevalence, which chance gives"
    )


def roc(table: pl.DataFrame) -> Any:
    line = (
        _by_line(table)
        .mark_line()
        .encode(_share(alt.X, "fpr", "False positive rate"), _share(alt.Y, "recall", "Recall"))
    )
    return _titled(_guide([(0, 0), (1, 1)], "fpr", "recall") + line, "ROC", "Dashed: chance")


def gains(table: pl.DataFrame) -> Any:
    table = table.filter(pl.col("flag_rate") >= 1e-4)
    x = alt.X(
        "flag_rate:Q",
        title="Share flagged",
        scale=alt.Scale(type="log", nice=False),
        axis=alt.Axis(format="~%", values=[1e-4, 1e-3, 0.01, 0.1, 1]),
    )
    line = _by_line(table).mark_line().encode(x, _share(alt.Y, "recall", "Positives caught"))
    chance = [(each, each) for each in np.geomspace(table["flag_rate"].to_numpy().min(), 1, 30).tolist()]
    return _titled(_guide(chance, "flag_rate", "recall") + line, "Gains", "Dashed: chance")


def cost_spelling(options: Given) -> str | None:
    spellings = (each.partition("@")[0] for each in names("metrics", options.get("metrics")))
    return next((each for each in spellings if each.lower().startswith(("cost", "total_cost"))), None)


def cost(source: Any, options: Given) -> Any:
    if (spelling := cost_spelling(options)) is None:
        raise InputError("The cost chart needs a cost among the metrics, such as cost(fp=50,fn=5000).")
    table = _curve(source, options, spelling).rename({spelling: "cost"})
    # Flagging everything may cost so much that the minimum would not show.
    table = table.filter(
        pl.col("cost") <= 1.5 * pl.col("cost").first().clip(pl.col("cost").min() * 2)
    ).filter(pl.col("threshold").is_finite())
    x = alt.X(
        "threshold:Q",
        title="Threshold",
        scale=alt.Scale(
            type="log" if (table["threshold"] > 0).all() and (table["threshold"] <= 1).all() else "linear",
            zero=False,
            nice=False,
        ),
        axis=alt.Axis(tickCount=4),
    )
    line = _by_line(table).mark_line().encode(x, alt.Y("cost:Q", title="Cost", axis=alt.Axis(tickCount=5)))
    return _titled(line, "Cost by threshold", cells.visible(spelling))


def reliability(source: Any, options: Given) -> Any:
    # Even steps of log-odds show the few high probabilities, which quantiles would put in one bin.
    edges = (1 / (1 + np.exp(-np.arange(-9.0, 5)))).tolist()
    table = call(reliability_table, source, options, edges=edges).filter(pl.col("predicted") > 0)
    least = (
        table.select(
            pl.min_horizontal(pl.min("predicted"), pl.col("observed").filter(pl.col("observed") > 0).min())
        ).item()
        / 2
    )
    table = table.with_columns(pl.col("lower", "upper").clip(least), pl.col("observed").replace(0, None))
    style: dict[str, Any] = {
        "scale": alt.Scale(type="log", domain=[least, 1], nice=False),
        "axis": alt.Axis(format="~%", values=[1e-4, 1e-3, 0.01, 0.1, 1]),
    }
    base = _by_line(table).encode(alt.X("predicted:Q", title="Probability", **style), order=alt.Undefined)
    dots = base.mark_circle(opacity=1).encode(alt.Y("observed:Q", title="Observed rate", **style))
    bars = base.mark_rule(opacity=0.5).encode(alt.Y("lower:Q", title="Observed rate"), y2="upper:Q")
    return _titled(
        alt.layer(_guide([(least, least), (1, 1)], "predicted", "observed"), bars, dots),
        "Reliability",
        "On the dashed line, probabilities are right",
    )


def confusion(source: Any, options: Given) -> Any:
    table = call(confusion_matrix, source, options, by=None)
    table = table.filter(model=(model := table["model"][-1])).with_columns(
        share=pl.col("value") / pl.sum("value").over("actual")
    )
    largest = (
        table.group_by("actual", maintain_order=True)
        .agg(pl.sum("value"))
        .top_k(_MOST_CLASSES, by="value")["actual"]
        .implode()
    )
    order = pl.concat([table["actual"], table["predicted"]]).unique(maintain_order=True)
    order = order if len(order) <= _MOST_CLASSES else order.filter(order.is_in(largest))
    table = table.filter(pl.all_horizontal(pl.col("actual", "predicted").is_in(order.implode())))
    scale = alt.Scale(domain=order.to_list())
    base = _chart(table).encode(
        alt.X("predicted:N", title="Predicted", scale=scale), alt.Y("actual:N", title="Actual", scale=scale)
    )
    boxes = base.mark_rect().encode(
        alt.Color("share:Q", scale=alt.Scale(scheme="blues", domain=[0, 1]), legend=None)
    )
    texts = base.mark_text().encode(
        alt.Text("share:Q", format=".0%"),
        color=alt.when(alt.datum.share > 0.55).then(alt.value("white")).otherwise(alt.value("black")),
    )
    return _titled(
        boxes + texts if len(order) <= 8 else boxes,
        "Confusion matrix",
        f"{cells.visible(model)}: shares of each actual class",
    )


def residuals(source: Any, options: Given) -> Any:
    table = call(residual_table, source, options).select(pl.lit("").alias("grouping"), pl.all())
    line = _by_line(table).mark_line(interpolate="step")
    line = line.encode(
        alt.X("error:Q", title="Prediction minus actual", axis=alt.Axis(tickCount=5)),
        alt.Y("share:Q", title="Share of rows", axis=alt.Axis(format="%")),
    )
    return _titled(line, "Residuals", "The middle 99%")


def wins(source: Any, options: Given) -> Any:
    metric, query = (
        (names("metrics", options.get("metrics")) or ["ndcg@10"])[0],
        names("query", options.get("query") or "query"),
    )
    table = call(evaluate, source, options, by=query, metrics=metric, interval=None, fold=None, repeat=None)
    values = {str(model): rows["estimate"] for (model,), rows in table.group_by("model", maintain_order=True)}
    if len(values) < 2:
        raise InputError("Wins and losses need two runs.")
    baseline = str(options.get("baseline") or next(iter(values)))
    model = [name for name in values if name != baseline][-1]
    change = np.sort((values[model] - values[baseline]).drop_nulls().round(12).to_numpy())
    at = np.linspace(0, 1, 201)
    shown = pl.DataFrame(
        {"from": at[:-1], "to": at[1:], "change": change[((at[:-1] + 0.0025) * len(change)).astype(int)]}
    )
    bars = (
        _chart(shown)
        .mark_rect()
        .encode(
            _share(alt.X, "from", "Queries, from the worst change to the best"),
            alt.Y("change:Q", title=f"Change in {cells.visible(metric)}"),
            x2="to:Q",
            y2=alt.datum(0),
            color=alt.when(alt.datum.change > 0)
            .then(alt.value(_COLOURS[2]))
            .otherwise(alt.value(_COLOURS[4])),
        )
    )
    counts = f"{(change > 0).sum():,} wins, {(change == 0).sum():,} ties, {(change < 0).sum():,} losses"
    return _titled(bars, cells.visible(f"{model} against {baseline}"), counts)


def trend(rows: pl.DataFrame, metric: str) -> Any:
    table = rows.filter(metric=metric).select(
        pl.col("day").cast(pl.String), pl.col("model").fill_null(""), "estimate", "lower", "upper"
    )
    base = _chart(table).encode(
        alt.X("day:T", title=None, scale=alt.Scale(type="utc"), axis=alt.Axis(format="%d %b", tickCount=5)),
        color=_colour("model", table["model"].unique(maintain_order=True).to_list()),
    )
    line = base.mark_line(point=table.height < 40).encode(
        alt.Y("estimate:Q", title=None, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=5))
    )
    return _titled(
        base.mark_area(opacity=0.15).encode(alt.Y("lower:Q", title=None), y2="upper:Q") + line,
        cells.visible(metric),
        "With its interval",
    )


_OF_CURVE = frozendict(pr=pr, roc=roc, gains=gains)
_OF_SOURCE = frozendict({each.__name__: each for each in (cost, reliability, confusion, residuals, wins)})
KINDS = (*_OF_CURVE, *_OF_SOURCE)


def drawn(kinds: Iterable[str], source: Any, options: Given) -> Iterator[Any]:
    shared = cache(lambda: _curve(source, options, "fpr", "precision"))
    for kind in kinds:
        yield _OF_CURVE[kind](shared()) if kind in _OF_CURVE else _OF_SOURCE[kind](source, options)
