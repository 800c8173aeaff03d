"""The loops, each with a `step(now)`, and the operations that the API and the CLI share."""
