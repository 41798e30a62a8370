"""Ranks users, projects and jobs by what they waste, and sends leaders a monthly digest."""
