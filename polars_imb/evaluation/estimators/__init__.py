"""From a view to estimates and intervals, for each kind of statistic. Tasks share these."""
