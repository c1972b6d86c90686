"""The mean of several sums of tables over the same bins, as one sum of tables."""

from collections.abc import Sequence

import numpy as np

from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.purification import AdditiveFit


def is_bag(folds: Sequence[Fold], n_rows: int) -> bool:
    """Whether most of the folds train on each row. Folds by time never train on the latest."""
    n_trainings = np.zeros(n_rows, int)
    for fold in folds:
        n_trainings[fold.training] += 1
    return 2 * n_trainings.min() > len(folds)


def average(fits: Sequence[AdditiveFit]) -> AdditiveFit:
    curves = [
        same_column[0]._replace(values=np.mean([curve.values for curve in same_column], axis=0))
        for same_column in zip(*(fit.curves for fit in fits), strict=True)
    ]
    interactions = [
        table._replace(values=table.values / len(fits))
        for fit in fits
        for table in fit.interactions
    ]
    intercept = np.mean([fit.intercept for fit in fits], axis=0)
    return AdditiveFit(intercept, curves, interactions)
