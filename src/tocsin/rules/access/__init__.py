"""What a caller may see and try, and what the audit log says."""
