"""Each metric's formula, written once for every engine. Importing the families fills the registry."""

from polars_imb.metrics import ordering, means, confusion, calibration, regression, ranking, classes  # noqa: F401, I001 (the order of listings)
