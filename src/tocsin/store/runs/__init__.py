"""Runs, their attempts, the queue and backfills."""
