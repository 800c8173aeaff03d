"""Removing old history, and what is remembered of it."""
