"""Lists of jobs, the explanation of a charge, and the price of a job before it runs."""
