"""Triggers that wait for files, tables or other pipelines' runs: from a poll to a run's `event`."""
