"""Executing the tasks of a Databricks job. `kinds.run` is the way in."""
