"""The audit of a training table: which columns to leave out, and what to warn the user of."""
