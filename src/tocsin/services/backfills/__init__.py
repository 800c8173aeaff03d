"""Backfills: the operations on them, and the loop that makes their runs."""
