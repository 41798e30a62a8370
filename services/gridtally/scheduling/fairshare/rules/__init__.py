"""Pure rules for shares and fair-share factors."""
