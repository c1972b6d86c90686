"""How much to boost: early stopping on the folds, and then a bag of boosters on all the rows."""

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.reuse import computed_once
from nearbayes.core.threads import map_on_threads
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.boosting import Booster, ForcedSplits, ObliviousTree, boost_together
from nearbayes.models.scorecard.main_effects import MainEffects

LEARNING_RATE_OF_CLASSES = 0.28
LEARNING_RATE_OF_NUMBER = 0.4
# A mean of models of all the rows overfits later than one model of a fold's training rows does.
BAG_ROUNDS_MULTIPLIER = 2
MAX_BAG_SIZE = 6
MAX_TUNING_ROUNDS = 250
MAX_TREES = 800
MAX_TREES_PER_OUTPUT = 600
MAX_TREE_OUTPUTS = 30_000  # trees times outputs
PATIENCE = 25
EXPLORATION_ROUNDS = 25  # with random first splits, once patience has run out
TOLERANCE = 0.0005  # A smaller relative fall in the loss does not count as an improvement.
LOSS_TEMPERATURE = 2.0  # A round whose total loss is so much higher is e times less likely best.


class EarlyStopping(NamedTuple):
    trees: list[list[ObliviousTree]]  # by fold, up to the best round
    interactions: list[ForcedSplits]


class FoldBoosters:
    """A booster for each fold. They advance together, by the sum of their validation losses."""

    def __init__(self, boosters: list[Booster], threads: int) -> None:
        self._boosters = boosters
        self._threads = threads
        self.losses = [self._loss_after(0)]  # at the start, and after each round
        self.best_round = 0

    @property
    def n_rounds(self) -> int:
        return len(self.losses) - 1

    @property
    def best_loss(self) -> float:
        return self.losses[self.best_round]

    def boost(self, n_rounds: int) -> None:
        boost_together(self._boosters, n_rounds, self._threads)
        for _ in range(n_rounds):
            self.losses.append(self._loss_after(self.n_rounds + 1))
            if self.losses[-1] < self.best_loss * (1 - TOLERANCE):
                self.best_round = self.n_rounds

    def _loss_after(self, n_rounds: int) -> float:
        return sum(booster.validation_losses[n_rounds] for booster in self._boosters)


class TreeFitter:
    """It fits trees of at most `max_order` columns to the residuals of given main effects."""

    def __init__(self, examples: BinnedExamples, max_order: int, seed: int) -> None:
        self._examples = examples
        self._max_order = max_order
        self._seed = seed
        self._learning_rate = LEARNING_RATE_OF_CLASSES
        if examples.is_regression:
            self._learning_rate = LEARNING_RATE_OF_NUMBER

    def stop_early(
        self, folds: list[Fold], main_effects: list[MainEffects], threads: int
    ) -> EarlyStopping:
        def make_booster(number: int) -> Booster:
            training, validation = folds[number]
            return Booster(
                self._examples[np.concatenate([training, validation])],
                len(training),
                main_effects[number],
                self._learning_rate,
                self._member_seed(number),
                max_columns=self._max_order,
            )

        def overdue(n_rounds: int) -> float:
            # Patience is longer after a long run, and shorter if several folds damp the noise.
            return (n_rounds - stopping.best_round * 1.125) * sqrt(len(folds)) - PATIENCE

        boosters = map_on_threads(make_booster, range(len(folds)), threads)
        stopping = FoldBoosters(boosters, threads)
        max_rounds = _max_rounds(self._examples)
        with progress.task(say("Tuning, round")) as advance:
            while (
                stopping.n_rounds < max_rounds and overdue(stopping.n_rounds) < EXPLORATION_ROUNDS
            ):
                # An improvement only adds patience, so these rounds are due whatever they bring.
                n_rounds = sum(overdue(later) < 0 for later in range(stopping.n_rounds, max_rounds))
                if not n_rounds:
                    n_rounds = 1
                    for booster in boosters:
                        booster.force_random_splits()
                stopping.boost(n_rounds)
                advance(n_rounds)
        validated = self._examples[np.concatenate([fold.validation for fold in folds])]
        n_kept = _soft_argmin(np.array(stopping.losses) / validated.dispersion(stopping.best_loss))
        best_trees = [booster.trees[:n_kept] for booster in boosters]
        return EarlyStopping(best_trees, boosters[0].interactions)

    def bag(
        self,
        main_effects: MainEffects,
        usual_rounds: int,
        interactions: Sequence[ForcedSplits],
        max_bag_size: int,
        threads: int,
    ) -> list[ObliviousTree]:
        """The trees of every member, scaled so that their sum is the members' mean.

        `usual_rounds` is what each member would take at the usual learning rate. A smaller
        `max_bag_size` keeps the first members of the full bag, which an evaluation fits only once.
        """
        n_members, n_rounds = _bag_shape(usual_rounds, _max_trees(self._examples))
        n_members = min(n_members, max_bag_size)
        learning_rate = self._learning_rate * usual_rounds / n_rounds
        recipe = main_effects, learning_rate, interactions, n_rounds
        trees = []
        with progress.task(say("Fitting"), n_members * n_rounds) as advance:
            for members in _batches(n_members, threads):
                trees += computed_once(
                    self._member_trees, members, *recipe, threads=threads, advance=advance
                )
        return [
            ObliviousTree(splits, values / n_members, weights) for splits, values, weights in trees
        ]

    def _member_trees(
        self,
        members: range,
        main_effects: MainEffects,
        learning_rate: float,
        interactions: Sequence[ForcedSplits],
        n_rounds: int,
        threads: int,
        advance: progress.Advance,
    ) -> list[ObliviousTree]:
        def make_booster(member: int) -> Booster:
            return Booster(
                self._examples,
                len(self._examples),
                main_effects,
                learning_rate,
                self._member_seed(member),
                interactions,
                self._max_order,
            )

        boosters = map_on_threads(make_booster, members, threads)
        boost_together(boosters, n_rounds, threads, advance)
        return [tree for booster in boosters for tree in booster.trees]

    def _member_seed(self, member: int) -> int:
        return self._seed * MAX_BAG_SIZE + member


def _max_rounds(examples: BinnedExamples) -> int:
    """Of tuning. Fewer for a small table, which overfits sooner."""
    for_rows = 40 + len(examples) * examples.n_free_outputs // 65
    return min(for_rows, MAX_TUNING_ROUNDS, _max_trees(examples) // BAG_ROUNDS_MULTIPLIER)


def _max_trees(examples: BinnedExamples) -> int:
    """Of the whole bag, which bounds the time to predict and the size of the model."""
    for_speed = MAX_TREES_PER_OUTPUT * examples.n_free_outputs
    return min(for_speed, MAX_TREES, MAX_TREE_OUTPUTS // examples.n_outputs)


def _bag_shape(n_rounds: int, max_trees: int) -> tuple[int, int]:
    """How many members fit, and the rounds of each. Trees to spare allow shorter steps."""
    n_members = int(np.clip(max_trees // n_rounds, 1, MAX_BAG_SIZE))
    if n_members == MAX_BAG_SIZE:
        return n_members, n_rounds
    return n_members, max_trees // n_members


def _batches(n_members: int, threads: int) -> list[range]:
    """The fewest members that keep the threads busy, so that a smaller bag can reuse the first."""
    starts = range(0, max(n_members - threads, 0) + 1, threads)
    return [range(start, stop) for start, stop in pairwise([*starts, n_members])]


def _soft_argmin(losses: np.ndarray) -> int:
    """The mean of the rounds, weighted by how near each is to the least loss.

    The validation loss is flat near its least, so the best round itself is mostly chance.
    """
    weights = np.exp((losses.min() - losses) / LOSS_TEMPERATURE)
    return round(np.average(np.arange(len(losses)), weights=weights))
