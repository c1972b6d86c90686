"""Texts and sparse matrices: tokens, their vocabulary, and the search for similar rows."""
