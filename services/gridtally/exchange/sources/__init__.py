"""Whether each probe and cluster is still reporting."""
