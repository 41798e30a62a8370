"""Reports over several installations, and keeps copies of other installations' usage."""
