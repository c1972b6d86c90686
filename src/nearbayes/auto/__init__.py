"""The model that needs no tuning: a blend of naive Bayes, Gaussians and neighbours."""
