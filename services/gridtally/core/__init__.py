"""Pure functions on values that are never changed: no clock, store or network."""
