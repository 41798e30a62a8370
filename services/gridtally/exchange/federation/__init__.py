"""Reports over several installations, and keeping a copy of another one's usage."""
