"""The data for the report's charts of a scorecard's main effects."""

from collections.abc import Callable

import numpy as np

from nearbayes.models.description import MainEffectPlot
from nearbayes.models.formula import FIRST_VALUE_BIN
from nearbayes.models.scorecard.effects import MAX_NUMBER_BANDS, MainEffect

_TRIMMED_TAIL = 0.002  # A plot omits this share of the rows at each end, or outliers would fill it.


def main_effect_plot(
    effect: MainEffect, drawn: Callable[[np.ndarray], np.ndarray]
) -> MainEffectPlot:
    """`drawn` turns raw scores of (..., outputs) into (..., lines)."""
    name = effect.column.name
    inner = effect.card.mapper.edges[effect.position] if effect.is_ordered else np.empty(0)
    if len(inner) < MAX_NUMBER_BANDS:
        means = np.array([band.mean for band in effect.bands])
        return MainEffectPlot(name, False, None, [band.name for band in effect.bands], drawn(means))
    # The two unbounded ranges are drawn as wide as their neighbours.
    edges = np.r_[inner[0] + (inner[0] - inner[1]), inner, inner[-1] + (inner[-1] - inner[-2])]
    cumulative = np.cumsum(effect.shares[FIRST_VALUE_BIN:])
    quantiles = np.array([_TRIMMED_TAIL, 1 - _TRIMMED_TAIL])
    first, last = cumulative.searchsorted(cumulative[-1] * quantiles)
    values = drawn(effect.values[FIRST_VALUE_BIN:][first : last + 1])
    blank = None if effect.blank is None else drawn(effect.blank)
    is_date = effect.column.kind == "date"
    return MainEffectPlot(name, is_date, edges[first : last + 2], [], values, blank)
