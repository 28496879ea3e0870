"""The report in a real browser, and the charts."""

import shutil

import numpy as np
import polars as pl
import pytest
import samples
from playwright.sync_api import sync_playwright
from sklearn.metrics import average_precision_score
from test_ranking import items

import polars_imb as imb
from polars_imb import extras

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def test_a_thousand_segments_in_a_browser_without_a_network(tmp_path):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    frame = samples.binormal(0, 60_000, 0.2).with_columns(g=(pl.int_range(60_000) % 1000).cast(pl.String))
    frame = frame.with_columns(
        pl.col("g").replace("7", HOSTILE),
        pl.when(g="7").then(1 - pl.col("score")).otherwise("score").alias("score"),
    )
    options = {"label": "y", "score": ["score", HOSTILE], "by": "g", "interval": "analytic", "title": HOSTILE}
    path = imb.report(frame.rename({"rival": HOSTILE}), tmp_path / "a.html", **options)
    assert path.stat().st_size < 3_000_000
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser,
    ):
        page, asked = browser.new_page(offline=True, viewport={"width": 1100, "height": 800}), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        assert page.title() == page.inner_text("h1") == HOSTILE
        assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
        assert page.locator("script").count() == 0
        assert page.locator("h3").all_inner_texts() == [
            "Headline metrics",
            "Audit",
            "Comparison",
            "Segments",
            "Charts",
        ]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert page.locator("h4 + div td").first.inner_text().startswith(HOSTILE)  # the worst segment
        assert page.locator("tbody tr").count() > 2000 > 50 > page.locator("tbody tr:visible").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 1100
        headline = page.locator("tr", has_text="average_precision").first.locator("td").all_inner_texts()
    expected = [average_precision_score(frame["y"], frame[name]) for name in ("score", "rival")]
    assert [float(text.split()[0]) for text in headline[1:]] == pytest.approx(
        [*expected, frame["y"].mean()], abs=5e-4
    )


TASKS = {
    "multiclass": (samples.multiclass(0, 200), {"label": "y", "prediction": "guess"}, "Confusion matrix"),
    "multilabel": (samples.multilabel(0, 200), {"label": "tags", "prediction": "guesses"}, "hamming_loss"),
    "regression": (
        samples.multiclass(0, 200),
        {"label": "p_a", "prediction": ["p_b", "p_c"], "weight": "w"},
        "Residuals",
    ),
    "ranking": (
        items(0, 30, 8).with_columns(other=-pl.col("score")),
        {"score": ["score", "other"]},
        "other against score",
    ),
    "binary": (samples.multilabel(0, 200), {"label": "y_a", "prediction": "f_a"}, "balanced_accuracy"),
}


@pytest.mark.parametrize("task", TASKS)
def test_each_task_has_a_report(task, tmp_path):
    frame, options, shown = TASKS[task]
    text = imb.report(
        frame.to_arrow().to_reader(), tmp_path / "a.html", task=task, by="g", replicates=20, **options
    ).read_text()
    assert shown in text
    assert "By g, worst" in text


def test_a_chart_holds_the_curve_and_the_prevalence():
    frame = samples.binormal(1, 2000, 0.1).with_columns(g=pl.int_range(2000) % 2)
    *guides, lines = imb.plot(frame, "pr", label="y", score="score", by="g").layer
    np.testing.assert_allclose(
        sorted(each.data.values[0]["precision"] for each in guides),
        sorted(frame.group_by("g").agg(pl.mean("y"))["y"]),
    )
    assert {row["line"] for row in lines.data.values} == {"score, g = 0", "score, g = 1"}


def test_a_missing_extra_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    with pytest.raises(imb.InputError, match=r"\[report\].* pip install 'altair>=.*' 'vl-convert"):
        imb.report(samples.tied(0), tmp_path / "a.html", label="y", score="score")
