"""Suspending a project, and capping a member's share of its hours."""
