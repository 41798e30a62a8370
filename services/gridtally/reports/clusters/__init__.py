"""How busy each cluster is, and how its jobs ended."""
