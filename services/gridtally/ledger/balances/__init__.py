"""How many hours each project has left."""
