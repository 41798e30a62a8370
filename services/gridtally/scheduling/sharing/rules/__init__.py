"""Pure rules for slot ownership, lending, quotas and bad nodes."""
