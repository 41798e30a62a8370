"""The arithmetic of invoices: prices, what is still to bill, lines, and the customers' documents."""
