"""The packed sort, against NumPy's own, on scores chosen to collide."""

import numpy as np
import pytest

from polars_imb.engines.in_memory.sorting import sort_rows

_EXTREMES = [-np.inf, -1e300, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, 1e300, np.inf]
SCORES = {
    "normal": lambda random, size: random.standard_normal(size) * 10,
    "neighbouring doubles": lambda random, size: np.append(
        1 + random.integers(500, size=size - 1) * 2.0**-52, -1e300
    ),
    "extremes": lambda random, size: random.choice(_EXTREMES, size),
    "zeros": lambda random, size: random.choice([-0.0, 0.0], size),
    "float32": lambda random, size: random.standard_normal(size).astype(np.float32).round(2),
    "wide integers": lambda random, size: (
        random.choice([-(2**63), 2**63 - 9], size) + random.integers(8, size=size)
    ),
    "narrow integers": lambda random, size: random.integers(-(2**24), 2**24, size),
    "float32 shares": lambda random, size: random.random(size, np.float32),
    "falling": lambda random, size: -np.arange(size) / 7,
    "falling but for the last": lambda random, size: np.append(-np.arange(size - 1), 0.5),
    "unsigned": lambda random, size: random.integers(2**64 - 50, 2**64, size, np.uint64),
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize(
    ("size", "segments"), [(1, 0), (3000, 0), (3000, 70), (600_000, 0), (600_000, 50_000)]
)
@pytest.mark.parametrize("with_order", [False, True])
def test_order_ties_and_scores(kind, size, segments, with_order):
    random = np.random.default_rng(size)
    scores, positive = SCORES[kind](random, size), random.random(size) < 0.3
    segment = random.integers(segments or 1, size=size)
    order = np.lexsort((positive, scores, -segment))[::-1]
    found = sort_rows(scores, positive, segment if segments else None, with_order=with_order)
    changed = (scores[order][1:] != scores[order][:-1]) | (np.diff(segment[order]) != 0)
    assert np.array_equal(found.scores_at(np.arange(size)), scores[order])
    assert np.array_equal(found.positive, positive[order])
    assert np.array_equal(found.fresh, np.append(True, changed))
    if with_order:
        assert np.array_equal(np.sort(found.order), np.arange(size))
        assert np.array_equal(segment[found.order], segment[order])
