"""The model that needs no tuning: a stacked ensemble.

    raw scores = baseline + sum over members of weight x the member's contributions

Both tasks have the `scorecard`, boosted `trees` and, where it suits the table, `duplicates` among
their members (base learners). `classification` adds `naive_bayes`, `qda`, two kinds of `neighbors`
with a metric from `nca`, and `crosses`. `regression` adds three kinds of `kriging`, with a metric
from `likelihood`, a trend from `ridge` or the scorecard, and the arithmetic of `local_solves`.

`features` makes the inputs that most members share. `stacking` fits the weights to out-of-fold
predictions, `missing_values` adjusts them for rows with unknown cells, and `ensemble` adds texts.
"""
