"""Watching a model in use: what its training rows were like, and how new rows differ."""
