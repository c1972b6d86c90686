"""Fitting the boosted trees: early stopping on the folds, and then a few runs on all the rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from nearbayes.models.auto.differences import Differences
from nearbayes.models.auto.member import TrainingTable
from nearbayes.models.auto.trees import POINTS_PER_UNIT, ColumnSplits
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.bagging import FoldBoosters
from nearbayes.models.scorecard.binned import BinnedExamples, CanonicalOrder, bin_canonically
from nearbayes.models.scorecard.binning import BinMapper
from nearbayes.models.scorecard.boosting import MAX_DEPTH, Booster, ObliviousTree, boost_together
from nearbayes.models.scorecard.main_effects import MainEffects

TUNING_LEARNING_RATE = 0.25
MAX_TUNING_ROUNDS = 200
MAX_TUNING_OUTPUTS = 3000  # rounds times outputs
PATIENCE = 12

# The final model is the mean of some runs with different seeds, which evens out their noise.
LEARNING_RATE = 0.18
ROUNDS_MULTIPLIER = 1.8  # for the shorter steps, and because a mean of runs overfits later
MAX_RUNS = 3
MAX_TREES = 500
MAX_TREE_OUTPUTS = 6000  # trees times outputs
MAX_RUN_ROWS = 200_000  # runs times rows


class FittedTrees(NamedTuple):
    """The fields of `BoostedTrees`."""

    differences: Differences
    mapper: BinMapper
    leaf_points: np.ndarray
    leaf_weights: np.ndarray
    splits: tuple[ColumnSplits, ...]


def fit_trees(table: TrainingTable) -> list[FittedTrees]:
    """The trees of all the rows, and then those of each fold."""
    differences = Differences.fit(table.examples.rows, table.hashes)
    extended = replace(table.examples, rows=differences.extended(table.examples.rows))
    mapper = BinMapper.fit(extended, table.hashes)
    examples, order = bin_canonically(extended, table.hashes, mapper, table.loss)

    def packed(trees: list[ObliviousTree]) -> FittedTrees:
        depth = max((len(tree.splits) for tree in trees), default=1)
        points, weights = _pack_leaves(trees, depth, examples, order)
        return FittedTrees(differences, mapper, points, weights, _pack_splits(trees, depth, order))

    fold_trees = _boost_with_early_stopping(examples, table.folds, table.seed)
    n_rounds = round(ROUNDS_MULTIPLIER * len(fold_trees[0])) if fold_trees else 0
    final_trees = _boost_runs(examples, n_rounds, table.seed)
    return [packed(trees) for trees in (final_trees, *fold_trees)]


def _boost_with_early_stopping(
    examples: BinnedExamples, folds: Sequence[Fold], seed: int
) -> list[list[ObliviousTree]]:
    """The folds advance together, and stop by the sum of their validation losses."""
    boosters = [
        _booster(examples, fold, TUNING_LEARNING_RATE, 16 * seed + MAX_RUNS + position)
        for position, fold in enumerate(folds)
    ]
    stopping = FoldBoosters(boosters, threads=1)  # The ensemble fits its members side by side.
    max_rounds = min(MAX_TUNING_ROUNDS, MAX_TUNING_OUTPUTS // examples.n_outputs)
    # An improvement only adds patience, so these rounds are due whatever they bring.
    while (due := min(ceil(1.1 * stopping.best_round + PATIENCE), max_rounds)) > stopping.n_rounds:
        stopping.boost(due - stopping.n_rounds)
    return [booster.trees[: stopping.best_round] for booster in boosters]


def _boost_runs(examples: BinnedExamples, n_rounds: int, seed: int) -> list[ObliviousTree]:
    """The trees of every run, with their values divided by the number of runs."""
    if not n_rounds:
        return []
    max_trees = min(MAX_TREES, MAX_TREE_OUTPUTS // examples.n_outputs)
    n_runs = max(1, min(MAX_RUNS, max_trees // n_rounds, MAX_RUN_ROWS // len(examples)))
    all_rows = Fold.of_all_rows(len(examples))
    runs = [_booster(examples, all_rows, LEARNING_RATE, 16 * seed + run) for run in range(n_runs)]
    boost_together(runs, n_rounds, threads=1)
    trees = [tree for booster in runs for tree in booster.trees]
    return [tree._replace(leaf_values=tree.leaf_values / n_runs) for tree in trees]


def _booster(examples: BinnedExamples, fold: Fold, learning_rate: float, seed: int) -> Booster:
    """It starts from the baseline, so that its errors differ from the scorecard's."""
    no_curves = np.zeros((examples.n_bins.sum(), examples.n_outputs), np.float32)
    start = MainEffects(no_curves, examples.baseline.astype(np.float32))
    rows = examples[np.concatenate(fold)]
    return Booster(rows, len(fold.training), start, learning_rate, seed, max_columns=MAX_DEPTH)


def _pack_leaves(
    trees: list[ObliviousTree], depth: int, examples: BinnedExamples, order: CanonicalOrder
) -> tuple[np.ndarray, np.ndarray]:
    """The points and the weights. A shallower tree repeats each leaf."""
    values = np.empty((len(trees), 2**depth, examples.n_outputs))
    weights = np.empty((len(trees), 2**depth), np.float32)
    for position, tree in enumerate(trees):
        repeats = 2 ** (depth - len(tree.splits))
        values[position] = tree.leaf_values.repeat(repeats, axis=0)
        weights[position] = tree.leaf_weights.repeat(repeats) / repeats
    values = examples.loss.centered(values) * order.scale.unit
    points = np.rint(values * POINTS_PER_UNIT).astype(np.int32)
    return points.take(order.output_positions, axis=2), weights


def _pack_splits(
    trees: list[ObliviousTree], depth: int, order: CanonicalOrder
) -> tuple[ColumnSplits, ...]:
    """By column of the examples. Every copy of a column gets the splits on any of them."""
    by_column = defaultdict(list)
    for position, tree in enumerate(trees):
        for level, split in enumerate(tree.splits):
            bit = 1 << (depth - 1 - level)
            for copy in order.duplicates[split.column]:
                by_column[int(order.columns[copy])].append((position, bit, split.goes_right))

    packed = []
    for column, uses in sorted(by_column.items()):
        positions, level_bits, goes_right = map(np.array, zip(*uses, strict=True))
        used_trees, starts = np.unique(positions, return_index=True)
        level_bits = level_bits.astype(np.uint8)
        levels = np.bitwise_or.reduceat(level_bits, starts)
        bin_bits = np.bitwise_or.reduceat(goes_right * level_bits[:, None], starts)
        by_bin = np.ascontiguousarray(bin_bits.T[order.bin_positions[column]])
        as_bytes = by_bin.view(f"V{len(used_trees)}").ravel()
        _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
        bits = np.ascontiguousarray(by_bin[firsts].T)
        packed.append(ColumnSplits(column, used_trees, levels, bits, groups))
    return tuple(packed)
