"""Pipelines that are written in Python. Only the project's interpreter imports their files."""
