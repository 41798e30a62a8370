"""What changes a scheduler. `changes` is the frame; `cli/changes.py` shows how a command uses it."""
