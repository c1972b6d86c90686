"""The scorecard, one row and one cell at a time."""

import math
from collections import defaultdict


def bin_of(cell, cuts, blank):
    """`cuts` is None for a category, whose cell is a level's code, -1 if blank or -2 if unseen."""
    if cuts is None:
        return {-1: blank, -2: 0}.get(cell, 2 + cell)
    return blank if math.isnan(cell) else 2 + sum(cut < cell for cut in cuts)


def without_new_blanks(bins, weights, usual):
    if sum(weight for weight, found in zip(weights, bins, strict=True) if found == 1) in usual:
        return bins
    return [
        0 if found == 1 and weight else found for weight, found in zip(weights, bins, strict=True)
    ]


def probabilities(bins, log_prior, tables, fading, marginals, redundancies):
    """`tables` are columns, each one's group by bin, and nested lists of thousandths by class."""
    trust = math.prod(math.exp(own) for own, found in zip(fading, bins, strict=True) if found == 0)
    scores = list(log_prior)
    for columns, groups, values in tables:
        for column, own in zip(columns, groups, strict=True):
            values = values[own[bins[column]]]
        scores = [score + trust * value / 1000 for score, value in zip(scores, values, strict=True)]
    damping = 1 + sum(r for r, found in zip(redundancies, bins, strict=True) if found != 0)
    for curve, found in zip(marginals, bins, strict=True):
        for code, value in enumerate(curve[found]):
            scores[code] += (1 - trust) / damping * value / 1000
    odds = [math.exp(score - max(scores)) for score in scores]
    return [own / sum(odds) for own in odds]


def cell_sums(cells, shares, labels, weights):
    """By cell and class: the gradient of the log likelihood, and its curvature."""
    sums = defaultdict(lambda: [0.0, 0.0])
    for cell, own, label, weight in zip(cells, shares, labels, weights, strict=True):
        for code, share in enumerate(own):
            sums[cell, code][0] += weight * ((code == label) - share)
            sums[cell, code][1] += weight * share * (1 - share)
    return sums


def cut_gains(slots, cells, shares, labels, weights, ridge):
    """For each slot, what cutting every cell after it would gain."""

    def fit(slot):
        parted = [(cell, own > slot) for cell, own in zip(cells, slots, strict=True)]
        sums = cell_sums(parted, shares, labels, weights).values()
        return sum(gradient**2 / (curvature + ridge) for gradient, curvature in sums)

    return [fit(slot) - fit(math.inf) for slot in range(max(slots) + 1)]
