"""How well models do on rows that they have not seen: splits, metrics, comparisons and reports."""
