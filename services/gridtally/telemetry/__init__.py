"""What a process measures of itself: its metrics, and whether it is ready."""
