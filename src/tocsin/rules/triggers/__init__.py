"""What each kind of trigger makes of the time and of what has come."""
