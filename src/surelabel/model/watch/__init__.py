"""What a classifier keeps of its table, to notice new rows that aren't like it."""
