"""Tables larger than memory, here or on a cluster. Only maps and merges: models do the rest."""
