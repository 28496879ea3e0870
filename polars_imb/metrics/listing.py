"""A metric in a few words, for the command line and the docs."""

from polars_imb.metrics.registry import Metric

_ANALYTIC = {"delong": "DeLong", "wilson": "Wilson", "t": "Student's t", None: ""}


def describe(metric: Metric) -> dict[str, str]:
    shown = {name: value for name, value in metric.parameters.items() if name != "k"}
    given = [name if value is None else f"{name}={str(value).lower()}" for name, value in shown.items()]
    given += ["average"] * metric.per_class
    parameters = f"({','.join(given)})" if given else ""
    cut = "@k" if "k" in metric.parameters else "@cut" if metric.reads == "confusion" else ""
    low, high = metric.range
    return {
        "Metric": metric.name + parameters + cut,
        "Better": metric.better or "",
        "Range": f"{low:g} to {high:g}".replace("inf", "∞"),
        "Meaning": metric.summary,
        "Analytic": _ANALYTIC[metric.analytic],
    }
