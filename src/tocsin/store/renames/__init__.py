"""Former names, and moving what is stored under a name or an id to another."""
