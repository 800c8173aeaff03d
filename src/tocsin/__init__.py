"""Tocsin: a pipeline scheduler."""

__version__ = "0.1.0"
