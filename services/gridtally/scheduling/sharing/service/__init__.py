"""Use cases for shared slots and bad nodes."""
