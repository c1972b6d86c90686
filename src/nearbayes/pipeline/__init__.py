"""From a table to a fitted model, and from that to predictions, a file or an export."""
