"""Naive Bayes as a formula to export."""

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.models.bayes.family import (
    BinnedDistribution,
    CategoricalDistribution,
    CountDistribution,
    Distribution,
    GaussianDistribution,
    KernelDistribution,
)
from nearbayes.models.formula import (
    FIRST_VALUE_BIN,
    LOG_ZERO,
    UNKNOWN_BIN,
    Formula,
    GaussianTerm,
    LookupTable,
    PiecewiseLinearTerm,
)


def formula_of(
    log_prior: np.ndarray, distributions: list[Distribution], n_numbers: int, precedence: np.ndarray
) -> Formula:
    cuts = [np.empty(0)] * n_numbers
    tables = []
    gaussian_terms = []
    piecewise_terms = []
    for column, distribution in enumerate(distributions):
        match distribution:
            case Distribution(used=False):
                pass
            case GaussianDistribution():
                gaussian_terms.append(GaussianTerm(column, distribution.means, distribution.stds))
            case KernelDistribution(knots=knots, ratios=ratios):
                cuts[column] = knots[1:-1]
                piecewise_terms.append(PiecewiseLinearTerm(column, knots, ratios.T))
            case BinnedDistribution():
                cuts[column] = distribution.edges
                tables.append(_log_probability_table(column, distribution))
            case CategoricalDistribution():
                tables.append(_log_probability_table(column, distribution))
            case CountDistribution():
                raise InputError(
                    say(
                        "A model with the {family} family cannot be exported. Use the model file.",
                        family=distribution.family,
                    )
                )
    return Formula(
        baseline=log_prior.clip(LOG_ZERO),
        cuts=tuple(cuts),
        blanks=np.full(len(distributions), UNKNOWN_BIN, np.int32),
        log_shrinkage=np.zeros(len(distributions)),
        precedence=precedence,
        tables=tuple(tables),
        gaussian_terms=tuple(gaussian_terms),
        piecewise_terms=tuple(piecewise_terms),
    )


def _log_probability_table(column: int, distribution: CategoricalDistribution) -> LookupTable:
    with np.errstate(divide="ignore"):
        logs = np.where(distribution.counts.any(axis=0), np.log(distribution.probabilities), 0)
    values = np.pad(logs.T.clip(LOG_ZERO), ((FIRST_VALUE_BIN, 0), (0, 0)))
    return LookupTable.main_effect(column, values)
