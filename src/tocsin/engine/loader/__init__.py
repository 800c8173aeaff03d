"""Keeps the database in step with the project's files."""
