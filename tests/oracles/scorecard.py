"""The scorecard, one row and one cell at a time. Bin 0 is unknown, and bin 1 is blank."""

import math
from collections import defaultdict
from itertools import combinations, pairwise


def bin_of(cell, edges, blank_bin):
    """`edges` is None for a category, whose cell is a level's code, -1 if blank or -2 if unseen."""
    if edges is None:
        return {-1: blank_bin, -2: 0}.get(cell, 2 + cell)
    return blank_bin if math.isnan(cell) else 2 + sum(edge < cell for edge in edges)


def without_new_blanks(bins, weights, usual):
    pairs = list(zip(bins, weights, strict=True))
    if sum(weight for index, weight in pairs if index == 1) in usual:
        return bins
    return [0 if index == 1 and weight else index for index, weight in pairs]


def probabilities(bins, baseline, tables, log_shrinkage, marginals, redundancies):
    """`tables` are columns, each one's group by bin, and nested lists of thousandths by class."""
    shrinkage = 1
    damping = 1
    for column, index in enumerate(bins):
        if index == 0:
            shrinkage *= math.exp(log_shrinkage[column])
        else:
            damping += redundancies[column]
    scores = list(baseline)
    for columns, groups, values in tables:
        for column, group_of_bin in zip(columns, groups, strict=True):
            values = values[group_of_bin[bins[column]]]
        for code, value in enumerate(values):
            scores[code] += shrinkage * value / 1000
    for curve, index in zip(marginals, bins, strict=True):
        for code, value in enumerate(curve[index]):
            scores[code] += (1 - shrinkage) / damping * value / 1000
    odds = [math.exp(score - max(scores)) for score in scores]
    return [value / sum(odds) for value in odds]


def leaf_sums(leaves, probabilities, labels, weights):
    """By leaf and class: the gradient of the log loss, and its Hessian."""
    sums = defaultdict(lambda: [0.0, 0.0])
    for leaf, row, label, weight in zip(leaves, probabilities, labels, weights, strict=True):
        for code, probability in enumerate(row):
            sums[leaf, code][0] += weight * (probability - (code == label))
            sums[leaf, code][1] += weight * probability * (1 - probability)
    return sums


def split_gains(ranks, leaves, probabilities, labels, weights, l2_regularization):
    """For each rank, the gain of splitting every leaf after it."""

    def score(threshold):
        children = [(leaf, rank > threshold) for leaf, rank in zip(leaves, ranks, strict=True)]
        sums = leaf_sums(children, probabilities, labels, weights).values()
        return sum(gradient**2 / (hessian + l2_regularization) for gradient, hessian in sums)

    return [score(threshold) - score(math.inf) for threshold in range(max(ranks) + 1)]


def monotone_split_gains(ranks, leaves, gradients, hessians, direction):
    """For one output, with an L2 penalty of 1. A leaf that would go the wrong way stays whole."""

    def step_and_score(rows):
        gradient = sum(gradients[row] for row in rows)
        hessian = sum(hessians[row] for row in rows) + 1
        return -gradient / hessian, gradient**2 / hessian

    gains = [0] * (max(ranks) + 1)
    for leaf in set(leaves):
        rows = [row for row in range(len(ranks)) if leaves[row] == leaf]
        for threshold in range(len(gains)):
            low, left = step_and_score([row for row in rows if ranks[row] <= threshold])
            high, right = step_and_score([row for row in rows if ranks[row] > threshold])
            if direction * (high - low) >= 0:
                gains[threshold] += left + right - step_and_score(rows)[1]
    return gains


def best_partition_total(gains, max_runs):
    """By trying every way to cut the items. `gains[start][stop]` is that of one run."""
    n_items = len(gains) - 1
    return max(
        sum(gains[start][stop] for start, stop in pairwise([0, *cuts, n_items]))
        for n_cuts in range(max_runs)
        for cuts in combinations(range(1, n_items), n_cuts)
    )
