"""k nearest neighbours: `metric` and `index` find them with no target, and `votes` predicts."""
