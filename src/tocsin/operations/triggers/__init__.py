"""Making, editing, switching and deleting triggers, in the database and in their files."""
