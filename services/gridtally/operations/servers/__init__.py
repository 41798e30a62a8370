"""The two long-running processes, `serve` and `worker`."""
