"""Executes blocks on this machine."""
