"""Takes runs from the queue and sees them to their end."""
