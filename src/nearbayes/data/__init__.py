"""The user's table as the arrays that models take, and its hashes, samples, bins and folds."""
