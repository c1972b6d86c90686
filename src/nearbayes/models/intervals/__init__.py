"""Conformal prediction intervals for a numeric target, whatever the kind of model."""

DEFAULT_COVERAGE = 0.9
