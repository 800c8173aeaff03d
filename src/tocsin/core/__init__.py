"""The steps of a transaction that operations, the engine and queries share."""
