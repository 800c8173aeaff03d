"""All SQL. Each function takes an open connection, so the caller decides what is one transaction."""
