"""Who calls, and what they may do: users, tokens, logins and grants."""
