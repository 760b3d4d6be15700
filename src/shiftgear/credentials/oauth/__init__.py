"""OAuth accounts: logging in, telling who a token belongs to, and refreshing it."""
