"""Replaces an erased login with a pseudonym, wherever the books would keep it."""
