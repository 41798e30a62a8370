"""Reports on usage, jobs, balances and clusters. None of them changes anything."""
