"""The loops, each with a `step(now)`, and the operations that the API and the CLI share.

The modules here are a run's own way: `engine` holds the loops, `scheduler` and `run_operations` make runs
through `starting`, and `dispatcher` takes each to `endings`. Every other subject has a package.
"""
