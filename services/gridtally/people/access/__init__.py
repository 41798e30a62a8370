"""Tokens and MUNGE credentials, which say who is calling."""
