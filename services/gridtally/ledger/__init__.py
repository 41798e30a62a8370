"""The ledger joins the reports of each job, prices the job, and keeps totals and balances."""
