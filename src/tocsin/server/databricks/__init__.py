"""Databricks' Jobs API."""
