"""Fires the triggers that are due."""
