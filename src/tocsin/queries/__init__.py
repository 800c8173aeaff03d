"""What the API and the CLI show, and how much of it a caller may see. Nothing here writes."""
