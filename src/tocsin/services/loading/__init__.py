"""Taking in a project's files, or only checking them."""
