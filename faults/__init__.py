"""Real servers under faults, and a checker of what came of it. See docs/faults.md."""
