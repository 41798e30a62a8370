"""An invented pair of centres, as the files that their operators and schedulers would write."""
