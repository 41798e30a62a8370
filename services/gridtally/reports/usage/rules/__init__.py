"""What a cut of usage may be grouped by, what it measures, and how its rows are ranked."""
