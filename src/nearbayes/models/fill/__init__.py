"""Predicting each number and category from the rest of its row. See docs/methods/fill.md."""
