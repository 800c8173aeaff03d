"""What things are, and their validation. No I/O."""
