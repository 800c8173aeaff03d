"""The state of every slot, and the map of the project."""
