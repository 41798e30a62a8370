"""The daily sums that reports read instead of runs."""
