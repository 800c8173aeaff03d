"""The ledger of inputs, and what was seen of the sources that fill it."""
