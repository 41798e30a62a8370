"""Hours as money: site files, grants, corrections, invoices and alerts."""
