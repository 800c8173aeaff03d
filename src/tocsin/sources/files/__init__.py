"""Observes folders and buckets."""
