"""Observes folders, buckets and tables. It decides nothing and stores nothing."""
