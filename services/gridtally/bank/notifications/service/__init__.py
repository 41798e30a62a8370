"""The outbox records who is still to get each alert, and the notifier sends them."""
