"""Published values and known faults, through every way in."""

import re

import pytest
import shared
from ways import WAYS, check, close, offering

import polars_imb as imb

_NAMES = {"cohen_kappa": "kappa", "partial_auc_mcclish": "roc_auc", "partial_auc_raw": "roc_auc"}
# Other tests cover these, or the package does not offer them.
_ELSEWHERE = ("delong", "corp_", "calibration_curve", "pr_auc_trapezoid")


def _is_binary(entry):
    other_task = any(name in entry["file"] for name in ("trec", "hpc_cv", "solubility", "soybean"))
    return not other_task and not entry["metric"].startswith(_ELSEWHERE)


def _case(entry):
    parameters = {
        name: entry["params"][name] for name in ("beta", "eps", "max_fpr") if name in entry["params"]
    }
    parameters |= {"raw": "true"} if entry["metric"] == "partial_auc_raw" else {}
    assert not entry["params"].get("min_fpr")
    metric = (
        _NAMES.get(entry["metric"], entry["metric"])
        + f"({','.join(f'{k}={v}' for k, v in parameters.items())})"
    )
    options = entry["columns"] | {"positive": entry["params"].get("pos_label")}
    return (
        shared.reference_table(entry),
        metric,
        options,
        [None] if entry["value"] is None else pytest.approx([entry["value"]], abs=entry["abs_tol"], rel=0),
    )


def _share_of(way, entries):
    """One way in takes every entry. The others share the same formulas, and take each fifth in turn."""
    place = list(WAYS.values()).index(way)
    return entries[place % 5 :: 5] if place else entries


def test_published_binary_values(way):
    entries = [entry for entry in shared.entries("reference/expected.json") if _is_binary(entry)]
    # A partial area that does not start at 0 is not offered.
    entries = [entry for entry in entries if not entry["params"].get("min_fpr")]
    assert len(entries) > 150
    check(way, map(_case, _share_of(way, entries)))


def _near(entry, scale=1):
    return pytest.approx([entry["value"] * scale], abs=entry["abs_tol"] * abs(scale), rel=0)


def _entries(*files):
    return [
        each
        for each in shared.entries("reference/expected.json")
        if any(name in each["file"] for name in files)
    ]


def test_published_regression_values(way):
    names = {
        name: (name, 1) for name in ("mae", "mse", "rmse", "r2", "mape", "median_absolute_error", "max_error")
    }
    names |= {"smape": ("smape", 0.01), "mean_signed_deviation": ("bias", -1)}
    entries = [each for each in _entries("solubility") if each["metric"] in names]
    assert {each["metric"] for each in entries} == names.keys()

    def case(entry):
        name, scale = names[entry["metric"]]
        return (
            shared.reference_table(entry),
            name,
            entry["columns"] | {"task": "regression"},
            _near(entry, scale),
        )

    check(way, map(case, entries))


@offering("aggregate-macro")
def test_published_multiclass_values(way):
    others = ("pr_auc_trapezoid", "macro_mean_sensitivity_specificity")

    def cases():
        for entry in _share_of(way, _entries("hpc_cv", "soybean")):
            given, options = entry["params"], entry["columns"] | {"task": "multiclass"}
            # One-vs-one AUC and kappa with distances are not offered.
            if entry["metric"] in others or given.get("multi_class") == "ovo" or given.get("weights"):
                continue
            options |= (
                {"score": {name: name for name in options.pop("scores")}} if "scores" in options else {}
            )
            parameters = ",".join(
                f"{name}={given[name]}" for name in ("average", "beta", "eps") if name in given
            )
            metric = f"{_NAMES.get(entry['metric'], entry['metric'])}({parameters})"
            yield (
                shared.reference_table(entry),
                metric,
                options,
                _near(entry, 1 + given.get("scale_by_half", 0)),
            )

    check(way, cases())


def test_published_trec_values(engine):
    names = {"map": "map", "recip_rank": "mrr", "Rprec": "r_precision", "ndcg": "ndcg", "P": "precision"}
    names |= {"recall": "recall", "ndcg_cut": "ndcg", "map_cut": "map", "success": "hit_rate"}
    calls = {}
    for entry in (each for each in _entries("trec") if each["metric"] != "bpref"):
        name, k = re.fullmatch(r"(.*?)(?:_(\d+))?", entry["metric"]).groups()
        given = entry["params"]
        call = entry["file"], given["qrels"], given["relevance_level"], given["missing_queries"]
        calls.setdefault(call, []).append((names[name] + (f"@{k}" if k else ""), given["query"], entry))
    assert sum(map(len, calls.values())) > 250
    for (run, qrels, level, missing), entries in calls.items():
        found = imb.evaluate(
            shared.path(f"reference/{run}"),
            task="ranking",
            qrels=shared.path(f"reference/{qrels}"),
            convention="trec",
            relevance=level,
            missing_queries=missing,
            metrics=sorted({metric for metric, *_ in entries}),
            by=[[], ["query"]],
            interval=None,
            engine=engine,
        )
        values = {
            (metric, query or "all"): value
            for metric, query, value in found["metric", "query", "estimate"].rows()
        }
        for metric, query, entry in entries:
            assert [values[metric, query]] == _near(entry), entry


def test_known_faults(way):
    def cases():
        for case in shared.entries("edge_cases.json"):
            expected, options = case["expected"], case["options"]
            if expected != "error":
                expected = close(expected if isinstance(expected, list) else [expected])
            options |= {"qrels": shared.edge_table(case["qrels"])} if "qrels" in case else {}
            yield shared.edge_table(case["table"], case.get("dtypes")), case["metric"], options, expected

    check(way, cases())
