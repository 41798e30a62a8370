"""Reading the journal, and finishing the repricing that an entry calls for."""
