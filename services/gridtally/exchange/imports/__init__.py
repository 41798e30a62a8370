"""Takes in usage from files and from probes."""
