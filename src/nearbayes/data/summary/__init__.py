"""Summaries of columns, which merge."""
