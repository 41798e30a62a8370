"""Feeds out: finished jobs, as other systems read them."""
