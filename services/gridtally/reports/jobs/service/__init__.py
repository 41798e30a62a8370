"""Lists jobs, explains their charges, and prices a job before it is submitted."""
