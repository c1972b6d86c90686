"""Summaries that merge: of a table's encoded rows, and of one column's distinct values."""
