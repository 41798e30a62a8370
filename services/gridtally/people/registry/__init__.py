"""The centre's users, projects and machines, from CSV files or its own database."""
