"""Fault injection: see docs/design/faults.md."""
