"""Naive Bayes a cell at a time, in exact fractions, so that no size or offset can mislead it.

A column is a list of cells, with None for a blank. A fitted column is a function from a value to
one log likelihood for each class.
"""

import math
from bisect import bisect_left
from fractions import Fraction
from itertools import pairwise


def probabilities(columns, families, labels, queries, *, weights=None, priors=None, **settings):
    n_classes = max(labels) + 1
    weights = [Fraction(weight) for weight in weights or [1] * len(labels)]
    fitted = []
    for column, family in zip(columns, families, strict=True):
        cells = [c for c in zip(column, labels, weights, strict=True) if c[0] is not None and c[2]]
        if family != "category":
            cells = [(Fraction(x), label, weight) for x, label, weight in cells]
        varies = len({x for x, _, _ in cells}) > 1 if family == "category" else _varies(cells)
        fitted.append(_FAMILIES[family](cells, n_classes, **settings) if varies else None)
    rows = list(zip(labels, labels, weights, strict=True))
    priors = priors or [_weight(_of(rows, label)) for label in range(n_classes)]
    return [_posterior(fitted, priors, query) for query in queries]


def _posterior(fitted, priors, query):
    terms = [[_log(prior) for prior in priors]]
    terms += [f(x) for f, x in zip(fitted, query, strict=True) if f and x is not None]
    scores = [None if None in column else sum(column) for column in zip(*terms, strict=True)]
    if all(score is None for score in scores):
        scores = terms[0]
    best = max(score for score in scores if score is not None)
    odds = [0 if score is None else math.exp(max(score - best, -1000)) for score in scores]
    return [one / sum(odds) for one in odds]


def _log(x):
    """None stands for the log of 0."""
    x = Fraction(x)
    return Fraction(math.log(x.numerator) - math.log(x.denominator)) if x else None


def _of(cells, label):
    return [cell for cell in cells if cell[1] == label]


def _weight(cells):
    return sum(weight for _, _, weight in cells)


def _varies(cells):
    values = [x for x, _, _ in cells]
    return bool(values) and max(values) - min(values) > 4 * math.ulp(max(map(abs, values)))


def _mean(cells):
    return sum(x * weight for x, _, weight in cells) / _weight(cells)


def _variance(cells, ddof):
    mean = _mean(cells)
    return sum((x - mean) ** 2 * weight for x, _, weight in cells) / (_weight(cells) - ddof)


def _category(cells, n_classes, alpha=1, **_):
    levels = {x for x, _, _ in cells}
    alpha = Fraction(alpha)
    groups = [_of(cells, label) or cells for label in range(n_classes)]

    def term(group, value):
        count = _weight([cell for cell in group if cell[0] == value])
        return _log((count + alpha) / (_weight(group) + alpha * len(levels)))

    return lambda value: [term(group, value) if value in levels else 0 for group in groups]


def _gaussian(cells, n_classes, ddof=1, **_):
    groups = [_of(cells, label) or cells for label in range(n_classes)]
    own = [_variance(g, ddof) if _varies(g) and _weight(g) > ddof else None for g in groups]
    least = min(filter(None, [*own, _variance(cells, 0)]))
    curves = [
        (_mean(group), variance or (_variance(cells, 0) if group is cells else least / 4))
        for group, variance in zip(groups, own, strict=True)
    ]
    return lambda x: [-((Fraction(x) - m) ** 2) / v / 2 - _log(v) / 2 for m, v in curves]


def _at_or_below(cells):
    """For each distinct value in order, the share of the weight that is not above it."""
    values = sorted({x for x, _, _ in cells})
    return {v: _weight([cell for cell in cells if cell[0] <= v]) / _weight(cells) for v in values}


def _bins(cells, n_classes, n_bins=10, **settings):
    shares = _at_or_below(cells)
    gaps = [(shares[low], (low + high) / 2) for low, high in pairwise(shares)]
    wanted = [Fraction(i, n_bins) for i in range(1, n_bins)]
    edges = sorted({min((abs(share - q), middle) for share, middle in gaps)[1] for q in wanted})
    binned = [(bisect_left(edges, x), label, weight) for x, label, weight in cells]
    terms = _category(binned, n_classes, **settings)
    return lambda x: terms(bisect_left(edges, x))


def _kde(cells, n_classes, **_):
    shares = _at_or_below(cells)
    knots = sorted({next(v for v in shares if shares[v] * 100 >= i) for i in range(101)})

    def split(x):
        x = min(max(Fraction(x), knots[0]), knots[-1])
        right = max(bisect_left(knots, x), 1)
        along = float((x - knots[right - 1]) / (knots[right] - knots[right - 1]))
        return {right - 1: 1 - along, right: along}

    def tally(group):
        result = [0.0] * len(knots)
        total = _weight(group)
        for x, _, weight in group:
            for at, part in split(x).items():
                result[at] += part * weight / total
        return result

    def dot(left, right):
        return sum(a * b for a, b in zip(left, right, strict=True))

    pooled = tally(cells)
    ranks = [sum(pooled[:at]) + share / 2 for at, share in enumerate(pooled)]
    spans = [b - a for a, b in pairwise([0, *((a + b) / 2 for a, b in pairwise(ranks)), 1])]

    def ratios(group):
        own = tally(group or cells)
        n = float(_weight(group))
        mean = dot(own, ranks)
        squares = [(u - mean) ** 2 + w**2 / 12 for u, w in zip(ranks, pooled, strict=True)]
        bandwidth = 0.9 * math.sqrt(dot(own, squares)) * max(n, 1) ** -0.2
        bells = [[math.exp(-(((u - v) / bandwidth) ** 2) / 2) for v in ranks] for u in ranks]
        raw = [dot(bell, own) / dot(bell, pooled) for bell in bells]
        return [(n * ratio / dot(raw, spans) + 1) / (n + 1) for ratio in raw]

    table = [ratios(_of(cells, label)) for label in range(n_classes)]
    return lambda x: [_log(sum(line[at] * w for at, w in split(x).items())) for line in table]


_FAMILIES = {"category": _category, "gaussian": _gaussian, "bins": _bins, "kde": _kde}
