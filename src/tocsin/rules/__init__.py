"""Whether to run: pure decisions, with the time handed in."""
