"""Naive Bayes as arithmetic to export."""

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.models.bayes.tables import (
    BinsTable,
    CategoryTable,
    ColumnTable,
    CountsTable,
    GaussianTable,
    KdeTable,
)
from nearbayes.models.formula import (
    FIRST_VALUE_BIN,
    LOG_ZERO,
    Formula,
    GaussianTerm,
    LookupTable,
    PiecewiseLinearTerm,
)


def formula_of(
    log_prior: np.ndarray, columns: list[ColumnTable], n_numbers: int, precedence: np.ndarray
) -> Formula:
    cuts, tables, bells, ramps = [np.empty(0)] * n_numbers, [], [], []
    for at, own in enumerate(columns):
        if not own.used:
            continue
        if isinstance(own, CountsTable):
            raise InputError(
                say(
                    "An export cannot carry the {family} family. Use the model file.",
                    family=own.family,
                )
            )
        if isinstance(own, GaussianTable):
            bells.append(GaussianTerm(at, own.means, own.spreads))
        elif isinstance(own, KdeTable):
            cuts[at] = own.knots[1:-1]
            ramps.append(PiecewiseLinearTerm(at, own.knots, own.ratios.T))
        else:
            if isinstance(own, BinsTable):
                cuts[at] = own.edges
            tables.append(LookupTable.curve(at, _logs(own)))
    blanks, fading = np.zeros(len(columns), np.int32), np.zeros(len(columns))
    prior = log_prior.clip(LOG_ZERO)
    return Formula(
        prior, tuple(cuts), blanks, fading, precedence, tuple(tables), 1, tuple(bells), tuple(ramps)
    )


def _logs(table: CategoryTable) -> np.ndarray:
    with np.errstate(divide="ignore"):
        logs = np.where(table.counts.any(axis=0), np.log(table.probabilities), 0)
    return np.pad(logs.T.clip(LOG_ZERO), ((FIRST_VALUE_BIN, 0), (0, 0)))
