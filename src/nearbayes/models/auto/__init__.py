"""The model that needs no tuning: a stacked ensemble.

    raw scores = baseline + sum over members of weight x the member's contributions

The members (base learners) are `naive_bayes`, `qda`, two kinds of `neighbors` with a metric from
`nca`, the `scorecard`, boosted `trees` and, where they suit the table, `crosses` and `duplicates`.
The first four share the inputs that `features` makes. `stacking` fits the weights to out-of-fold
predictions, and `missing_values` adjusts them for rows with unknown cells.
"""
