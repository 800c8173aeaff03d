"""Connections, transactions and migrations, and what all queries share."""
