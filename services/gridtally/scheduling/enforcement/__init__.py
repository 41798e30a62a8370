"""Lowering the priority of overdrawn projects, and blocking those past their ceiling."""
