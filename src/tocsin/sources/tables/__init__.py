"""Observes tables."""
