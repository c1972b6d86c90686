"""Edges that a person would choose: round numbers, and the ends of years and months."""

import numpy as np

from nearbayes.data.bins import NumberBins, period_end
from nearbayes.data.decoding import date_text
from nearbayes.data.rows import is_constant
from nearbayes.models.scorecard.constraints import MAX_RANGES

_MAX_DIGITS = 15
_MAX_DAYS = 3e6  # from 1970, which covers every year of four digits
_END_OF_DAY = 1 - 1e-8  # in days: under a millisecond before midnight


def round_bins(column: np.ndarray, n_bins: int, is_date: bool) -> NumberBins:
    """About `n_bins` of equal size. Each edge is the roundest value near its quantile."""
    values = np.sort(column[~np.isnan(column)])
    if not len(values) or is_constant(values[0], values[-1]):
        return NumberBins(np.empty(0))
    bounds = np.unique(values[(np.linspace(0, 1, n_bins + 1) * (len(values) - 1)).astype(int)])
    # A frequent value, such as 0, may need a bin of its own.
    starts = values.searchsorted(bounds)
    ends = values.searchsorted(bounds, side="right")
    is_frequent = ends - starts > len(values) / n_bins
    neighbors = np.r_[starts[is_frequent] - 1, ends[is_frequent]].clip(0, len(values) - 1)
    with_neighbors = np.union1d(bounds, values[neighbors])
    if len(with_neighbors) <= MAX_RANGES:
        bounds = with_neighbors

    low = bounds[:-1]
    high = bounds[1:]
    edges = _roundest(low, high)
    if is_date and np.abs(bounds).max() < _MAX_DAYS:
        # "Up to 31 March" takes in that day's afternoon.
        time_of_day = _END_OF_DAY if (values % 1).any() else 0
        for unit in "DMY":
            period_ends = period_end(np.ceil(low - time_of_day), unit) + time_of_day
            edges = np.where(period_ends < high, period_ends, edges)
    return NumberBins(np.unique(edges))


def date_edge_text(days: float) -> str:
    """With no time of day, if the edge is the end of a day."""
    return date_text(days // 1 if days == days // 1 + _END_OF_DAY else days)


def _roundest(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """In each interval [low, high), a multiple of the largest step of the form 10ᵏ or 5 * 10ᵏ."""
    top_exponents = np.log10(np.maximum(np.abs(low), np.abs(high))).astype(int) + 1
    exponents = top_exponents - np.arange(_MAX_DIGITS + 1).repeat(2)[:, None]
    factors = np.tile([5, 1], _MAX_DIGITS + 1)[:, None]
    with np.errstate(all="ignore"):  # A step beyond the range of floats fits nowhere.
        steps = factors * 10.0**exponents
        # Rounding keeps 1.1 / 0.1, which is a little over 11, from going up to 12.
        multiples = np.ceil((low / steps).round(9))
        fits = multiples < (high / steps).round(9)
    edges = low.copy()
    for interval in np.flatnonzero(fits.any(axis=0)):
        step = fits[:, interval].argmax()
        digits = int(multiples[step, interval]) * factors[step, 0]
        # Through text, so that it is the very float that a person would type.
        edges[interval] = float(f"{digits}e{exponents[step, interval]}")
    return edges
