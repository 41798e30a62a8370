"""Monthly invoices, and closing a month."""
