"""Use cases over the Store protocol, the same in both modes."""
