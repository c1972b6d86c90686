"""Choosing k by cross-validation. One search for the largest k scores every smaller one too.

The best k has the lowest error rate, and among equals the lowest Brier score. For a numeric target
it has the lowest RMSE, and among equals the lowest MAE.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.hashing import rank_hashes
from nearbayes.data.rows import Rows
from nearbayes.models.knn.means import AveragingRule
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.votes import VotingRule
from nearbayes.models.knn.weights import NeighborWeights
from nearbayes.models.protocol import KChoice
from nearbayes.search.duplicates import unique_rows
from nearbayes.search.index import Reducer
from nearbayes.search.neighborhoods import Neighborhoods

CANDIDATES = (*range(1, 14), 15, 17, 19, 21, 23, 25, 29, 33, 37, 41, 45, 49)
# Added in turn, on fewer rows, for as long as the largest k is the best.
_LARGER_CANDIDATES = ((59, 71, 85, 101, 121, 145, 173, 201), (251, 315, 395, 495, 621, 799))
MAX_VALIDATION_ROWS = 50_000
_MAX_ROWS_FOR_LARGER = 6_000
_MAX_RESPONSES_AT_ONCE = 2**17  # With many classes, those of every k would fill the memory.
_Z_95 = 1.96

NeighborRule = VotingRule | AveragingRule  # how the neighbours' targets make a response


def weigh_neighbors(
    neighborhoods: Neighborhoods,
    rule: NeighborRule,
    training: Examples,
    left_out: Examples | None = None,
) -> NeighborWeights:
    """For leave-one-out, `left_out` has all the queries of the search."""
    y = training.y[neighborhoods.rows]
    weights = None if training.weights is None else training.weights[neighborhoods.rows]
    if left_out is None:
        return rule.weigh(neighborhoods, y, weights)
    queries = neighborhoods.queries
    query_weights = None if left_out.weights is None else left_out.weights[queries]
    return rule.weigh(neighborhoods, y, weights, left_out.y[queries], query_weights)


class ValidationSet(NamedTuple):
    """Rows to predict, and the search for the training rows that vote on them."""

    rows: Examples
    search: Callable[[Rows, int, Reducer, int], tuple[np.ndarray, ...]]  # as `MixedIndex.map`
    voters: Examples  # by the positions that the search gives; only targets and weights are read
    max_k: int
    leave_one_out: bool  # whether the rows are among the voters

    def map_votes(
        self,
        k: int,
        rule: NeighborRule,
        reduce: Callable[[NeighborWeights, np.ndarray], tuple[np.ndarray, ...]],
        threads: int,
    ) -> tuple[np.ndarray, ...]:
        """What `reduce` makes of each chunk's votes and true targets."""
        left_out = self.rows if self.leave_one_out else None

        def reduce_chunk(neighborhoods: Neighborhoods) -> tuple[np.ndarray, ...]:
            votes = weigh_neighbors(neighborhoods, rule, self.voters, left_out)
            return reduce(votes, self.rows.y[neighborhoods.queries])

        n_searched = k + 1 if self.leave_one_out else k
        return self.search(self.rows.rows, n_searched, reduce_chunk, threads)


class _Losses(NamedTuple):
    """For each distinct validation row."""

    n_copies: np.ndarray
    weights: np.ndarray  # its sample weight times its class weight
    errors: np.ndarray  # (rows, ks): whether it is wrong, or its squared error
    scores: np.ndarray  # (rows, ks): its Brier score, or its absolute error


def choose_k(
    sets: list[ValidationSet], metric: Metric, rule: NeighborRule, threads: int
) -> KChoice:
    max_k = min(validation.max_k for validation in sets)

    def best_of(candidates: tuple[int, ...]) -> KChoice:
        ks = [k for k in candidates if k <= max_k]
        by_set = [_losses(validation, metric, rule, ks, threads) for validation in sets]
        losses = _Losses._make(map(np.concatenate, zip(*by_set, strict=True)))
        return _compare(ks, losses, rule, sets[0].leave_one_out)

    candidates: tuple[int, ...] = CANDIDATES
    choice = best_of(candidates)
    for larger in _LARGER_CANDIDATES:
        if choice.best < candidates[-1] or larger[0] > max_k:
            break
        candidates += larger
        choice = best_of(candidates)
    return choice


def _losses(
    validation: ValidationSet, metric: Metric, rule: NeighborRule, ks: list[int], threads: int
) -> _Losses:
    max_rows = MAX_VALIDATION_ROWS if ks[-1] <= CANDIDATES[-1] else _MAX_ROWS_FOR_LARGER
    rows, n_copies = _distinct_rows(_sample(validation.rows, max_rows), metric)
    n_outputs = len(rule.class_counts) if isinstance(rule, VotingRule) else 1

    def score(votes: NeighborWeights, y: np.ndarray) -> tuple[np.ndarray, ...]:
        ks_at_once = _MAX_RESPONSES_AT_ONCE // (len(y) * n_outputs) + 1
        blocks = np.split(np.array(ks), range(ks_at_once, len(ks), ks_at_once))
        by_block = [rule.losses(votes.responses_by_k(block), y) for block in blocks]
        return tuple(np.concatenate(losses).T for losses in zip(*by_block, strict=True))

    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    if isinstance(rule, VotingRule) and rule.class_weights is not None:
        weights = weights * rule.class_weights[rows.labels]
    errors, scores = validation._replace(rows=rows).map_votes(ks[-1], rule, score, threads)
    return _Losses(n_copies, weights, errors, scores)


def _sample(examples: Examples, max_rows: int) -> Examples:
    """The rows of lowest hash. Copies share one, and are kept together."""
    if len(examples) <= max_rows:
        return examples
    hashes = rank_hashes(examples.rows, examples.strata)
    return examples[hashes <= np.sort(hashes)[max_rows - 1]]


def _distinct_rows(examples: Examples, metric: Metric) -> tuple[Examples, np.ndarray]:
    """One of each set of rows that would get the same loss, and the size of each set."""
    if examples.rows.bags:
        return examples, np.ones(len(examples), int)
    first_rows, n_copies = unique_rows(metric.queries(examples.rows), examples.tags())
    return examples[first_rows], n_copies


def _compare(ks: list[int], losses: _Losses, rule: NeighborRule, leave_one_out: bool) -> KChoice:
    n_copies, weights, row_errors, row_scores = losses
    total_weight = n_copies @ weights or 1.0

    def mean(loss: np.ndarray) -> np.ndarray:
        return (n_copies * weights) @ loss / total_weight

    errors, scores = rule.summarize(mean(row_errors), mean(row_scores))
    best = int(np.lexsort((scores, errors))[0])

    # A k is as good as the best if their differences, row by row, could add up so by chance. For
    # classes this is McNemar's test.
    excess = np.subtract(row_errors, row_errors[:, [best]], dtype=float)
    standard_errors = np.sqrt((n_copies * weights**2) @ np.square(excess)) / total_weight
    good_ks = np.array(ks)[mean(excess) <= _Z_95 * standard_errors].tolist()
    return KChoice(
        ks=tuple(ks),
        errors=tuple(errors.tolist()),
        scores=tuple(scores.tolist()),
        best=ks[best],
        equally_good=(good_ks[0], good_ks[-1]),
        leave_one_out=leave_one_out,
    )
