"""Triggers, their state and their decisions."""
