"""The status of the slots, and the map of the project."""
