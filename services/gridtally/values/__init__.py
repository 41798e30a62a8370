"""Amounts, days, typed text and strict models. They know nothing of accounting."""
