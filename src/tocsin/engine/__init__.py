"""The background loops, each a `step(now)`."""
