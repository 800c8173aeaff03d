"""Pipelines in Python: the decorators, reading a file of them, and executing their blocks."""

RUNNER_MODULE = "authoring.execution"
