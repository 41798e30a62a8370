"""Reading HTCondor."""
