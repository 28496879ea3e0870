"""A metric in a few words, for the command line and the docs."""

from polars_imb.metrics.registry import Metric

_ANALYTIC = {"delong": "DeLong", "wilson": "Wilson", "t": "Student's t", None: ""}


def describe(metric: Metric) -> dict[str, str]:
    given = (
        name if value is None else f"{name}={str(value).lower()}" for name, value in metric.parameters.items()
    )
    parameters = f"({','.join(given)})" if metric.parameters else ""
    low, high = metric.range
    return {
        "Metric": metric.name + parameters + ("@cut" if metric.reads == "confusion" else ""),
        "Better": metric.better or "",
        "Range": f"{low:g} to {high:g}".replace("inf", "∞"),
        "Meaning": metric.summary,
        "Analytic": _ANALYTIC[metric.analytic],
    }
