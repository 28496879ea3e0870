"""From scores to decisions: curves, bands, thresholds, calibration, drift, folds and the audit."""
