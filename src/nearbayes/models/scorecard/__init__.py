"""The scorecard: a prior, and a sum of small tables over one to three columns."""
