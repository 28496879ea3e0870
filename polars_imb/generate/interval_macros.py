"""Macros for DeLong's, Wilson's and Student's intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.macro import guarded, macro, parameter, refusals
from polars_imb.generate.shared_steps import ROWS, SEGMENTS, after_reading
from polars_imb.generate.table_macros import OPTIONAL, by_segment
from polars_imb.metrics.algebra import Value, at_least, clip, double, only_if, ratio, sqrt
from polars_imb.metrics.registry import METRICS
from polars_imb.metrics.request import Request
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.variances import Spread, spread, wilson

_LEVEL = frozendict(confidence=0.95)
_Z = Sql("imb._normal_critical(confidence)")
_ESTIMATE, _ERROR = Sql("found"), Sql("found_error")


def macros() -> Iterator[str]:
    successes, trials = double(parameter("successes")), double(parameter("trials"))
    lower, upper = (
        only_if(trials > 0, clip(end, 0, 1)) for end in wilson(ratio(successes, trials), trials, Sql("imb_z"))
    )
    counted = "WHEN successes < 0 OR successes > trials THEN error('successes must be from 0 to trials')"
    value = f"invoke(lambda imb_z: {{\n    lower: {lower},\n    upper: {upper}\n}}, {_Z})"
    checks = ["WHEN successes IS NULL THEN NULL", counted, *refusals(_LEVEL)]
    comment = "Wilson's interval for a proportion, as a struct of lower and upper."
    yield macro("wilson_interval", ["successes", "trials"], _LEVEL, guarded(checks, value), comment)

    def normal(low: float) -> Mapping[str, Value]:
        ends = (
            only_if(_ERROR >= 0, clip(end, low, 1))
            for end in (_ESTIMATE - _Z * _ERROR, _ESTIMATE + _Z * _ERROR)
        )
        return dict(zip(("lower", "upper"), ends, strict=True))

    yield _interval(
        "delong_interval",
        ["label", "score"],
        "roc_auc",
        lambda _: {"estimate": _ESTIMATE, **normal(0)},
        "ROC-AUC with DeLong's interval.",
    )
    p = Sql("CASE WHEN found_error > 0 THEN imb._normal_tails(found / found_error) WHEN found = 0 THEN 1 END")
    yield _interval(
        "delong_test",
        ["label", "baseline", "model"],
        "roc_auc",
        lambda _: {"difference": _ESTIMATE, **normal(-1), "p_value": p},
        "DeLong's paired test of model's ROC-AUC minus baseline's, on the rows that both scored.",
        score="\n    CASE WHEN imb._score(baseline) IS NOT NULL THEN imb._score(model) END",
        other="\n    CASE WHEN imb._score(model) IS NOT NULL THEN imb._score(baseline) END",
    )

    def proportion(each: Spread) -> Mapping[str, Value]:
        lower, upper = (only_if(each.size > 0, clip(end, 0, 1)) for end in wilson(_ESTIMATE, each.size, _Z))
        return {"estimate": _ESTIMATE, "lower": lower, "upper": upper}

    comment = (
        "The share of rows where hit is true, with Wilson's interval. Rows where it is NULL are left out."
    )
    yield _interval(
        "wilson_interval", ["hit"], "prevalence", proportion, comment, label="hit", score="0", positive="NULL"
    )

    def student(each: Spread) -> Mapping[str, Value]:
        margin = Sql(f"imb._t_critical(confidence, {at_least(each.size - 1, 1)})") * _ERROR
        return {"estimate": _ESTIMATE, "lower": _ESTIMATE - margin, "upper": _ESTIMATE + margin}

    comment = "The mean of a value for each row, such as a loss or a cost, with Student's t interval."
    yield _interval(
        "t_interval",
        ["amount"],
        "mean",
        student,
        comment,
        label="false",
        score="imb._score(amount)",
        positive="NULL",
    )


def _interval(
    name: str,
    columns: Sequence[str],
    metric: str,
    outputs: Callable[[Spread], Mapping[str, Value]],
    comment: str,
    **read: str,
) -> str:
    query, plan, request = (
        Query(["segment"]),
        new_plan(),
        Request(METRICS[metric], METRICS[metric].parameters),
    )
    scores = ["other_value", "value"] if "other" in read else ["value"]
    placements = [reductions.placement_of(query, plan, score) for score in scores if metric == "roc_auc"]
    each = spread([request] * len(scores), [reductions.rows_of(plan, score) for score in scores], placements)
    summary = named({"found": each.mean, "found_error": sqrt(each.variance), "found_size": each.size})
    found = query.add("found", select(["segment", *summary], query.run(ROWS, plan)))
    size = Sql("found_size")
    results = named({**outputs(Spread(_ESTIMATE, _ERROR * _ERROR, size, size)), "std_error": _ERROR})
    body = by_segment(results, f"{SEGMENTS} LEFT JOIN {found} USING (segment)", refusals(_LEVEL))
    optional = {key: value for key, value in OPTIONAL.items() if key not in read}
    body = after_reading(query.text(body), **read)
    return macro(name, ["source", *columns], dict(_LEVEL) | optional, body, comment, table=True)
