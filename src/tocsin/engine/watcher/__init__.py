"""Triggers that wait for files, tables or other pipelines' runs: from a look to a run's `event`."""
