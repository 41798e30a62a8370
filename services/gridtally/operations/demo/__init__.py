"""An invented pair of centres, loaded through the same commands as real ones."""
