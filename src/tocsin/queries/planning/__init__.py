"""What triggers will do, and why they did what they did. Nothing here writes."""
