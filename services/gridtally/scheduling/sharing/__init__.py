"""HTCondor slots that groups lend each other, and nodes that fail jobs."""
