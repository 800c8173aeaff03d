"""Users, grants and the audit log."""
