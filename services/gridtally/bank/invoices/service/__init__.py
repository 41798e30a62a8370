"""Builds invoices, closes months, and says what a change would cost."""
