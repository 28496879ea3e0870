"""Published values and known faults, through every way in."""

import pytest
import shared
from ways import check, close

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


def test_published_binary_values(way):
    entries = [entry for entry in shared.entries("reference/expected.json") if _is_binary(entry)]
    # A partial area that does not start at 0 is not offered.
    entries = [entry for entry in entries if not entry["params"].get("min_fpr")]
    assert len(entries) > 150
    check(way, map(_case, entries))


def test_known_binary_faults(way):
    def cases():
        for case in shared.entries("edge_cases.json"):
            if "task" not in case["options"] and not case["metric"].startswith("ece"):
                expected = case["expected"]
                if expected != "error":
                    expected = close(expected if isinstance(expected, list) else [expected])
                yield (
                    shared.edge_table(case["table"], case.get("dtypes")),
                    case["metric"],
                    case["options"],
                    expected,
                )

    check(way, cases())
