"""The two implementations of the Store protocol."""
