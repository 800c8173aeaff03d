"""Checking a project's files without running or storing anything."""
