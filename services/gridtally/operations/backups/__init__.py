"""Writing the books to an archive, and restoring them."""
