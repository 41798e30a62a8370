"""Balances and statements, and the portal's pages on projects."""
