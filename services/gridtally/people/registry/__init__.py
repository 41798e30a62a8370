"""Loads the centre's users, projects and machines from CSV files or from its own database."""
