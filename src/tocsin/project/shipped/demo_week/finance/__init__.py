"""The code of the ten chained pipelines."""
