"""Where logs and outputs are kept."""
