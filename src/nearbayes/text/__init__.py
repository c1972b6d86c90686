"""From texts to counted tokens."""
