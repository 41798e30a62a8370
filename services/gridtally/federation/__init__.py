"""Reports over several installations, and the feed by which one keeps a copy of another."""
