"""The other rules, played over a span of time with memory in place of the database."""
