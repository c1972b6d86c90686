"""Judging the columns before a model learns from them: which to leave out, what to warn of."""
