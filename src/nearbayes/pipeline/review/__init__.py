"""`review`: one ranked list of the labels, duplicates, cells and spellings to look at."""
