"""Between a project's files and the model."""
