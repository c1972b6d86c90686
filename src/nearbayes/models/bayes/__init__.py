"""Naive Bayes on statistics that merge. Each family of columns has a file."""
