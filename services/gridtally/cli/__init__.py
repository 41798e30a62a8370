"""The frame of the commands: their common options, their output, and how they reach the books."""
