"""Who the users are, how they prove it, and their right to be forgotten."""
