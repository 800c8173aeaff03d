"""Which runs are made and started, and how one goes from block to block."""
