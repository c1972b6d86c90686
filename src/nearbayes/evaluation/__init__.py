"""How well models do on rows they have not seen: splits, scores and comparisons, as plain data."""
