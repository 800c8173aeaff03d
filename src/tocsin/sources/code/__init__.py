"""Observes the project's own code."""
