"""An alert, from the outbox to its destinations."""
