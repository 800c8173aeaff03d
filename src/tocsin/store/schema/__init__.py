"""The declared tables. Any change to one needs a migration that arrives at it."""
