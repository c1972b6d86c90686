"""How much to boost: early stopping on the folds, and then a bag of boosters on all the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.reuse import computed_once
from nearbayes.core.threads import map_on_threads
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.boosting import Booster, ForcedSplits, ObliviousTree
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
        """The folds advance together, and stop by the sum of their validation losses."""
        boosters: list[Booster] = []
        for (training, validation), start in zip(folds, main_effects, strict=True):
            examples = self._examples[np.concatenate([training, validation])]
            seed = self._member_seed(len(boosters))
            boosters.append(
                Booster(
                    examples,
                    len(training),
                    start,
                    self._learning_rate,
                    seed,
                    max_columns=self._max_order,
                )
            )
        trees: list[list[ObliviousTree]] = [[] for _ in folds]
        best_round = 0
        best_loss = sum(booster.validation_loss() for booster in boosters)
        losses = [best_loss]
        with progress.task(say("Tuning, round")) as advance:
            for n_rounds in range(_max_rounds(self._examples)):
                # Patience is longer after a long run, and shorter if several folds damp the noise.
                overdue = (n_rounds - best_round * 1.125) * np.sqrt(len(folds)) - PATIENCE
                if overdue >= EXPLORATION_ROUNDS:
                    break
                if overdue >= 0:
                    for booster in boosters:
                        booster.force_random_splits()
                new_trees = map_on_threads(Booster.boost, boosters, threads)
                for fold_trees, tree in zip(trees, new_trees, strict=True):
                    fold_trees.append(tree)
                loss = sum(booster.validation_loss() for booster in boosters)
                losses.append(loss)
                if loss < best_loss * (1 - TOLERANCE):
                    best_round = n_rounds + 1
                    best_loss = loss
                advance(1)
        validated = self._examples[np.concatenate([fold.validation for fold in folds])]
        n_kept = _soft_argmin(np.array(losses) / validated.dispersion(best_loss))
        best_trees = [fold_trees[:n_kept] for fold_trees in trees]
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

        `usual_rounds` is what each member would take at the usual learning rate.
        """
        n_members, n_rounds = _bag_shape(usual_rounds, _max_trees(self._examples), max_bag_size)
        learning_rate = self._learning_rate * usual_rounds / n_rounds
        recipe = main_effects, learning_rate, interactions, n_rounds
        with progress.task(say("Fitting"), n_members * n_rounds) as advance:

            def fit_member(member: int) -> list[ObliviousTree]:
                return computed_once(self._member_trees, member, *recipe, advance=advance)

            members = map_on_threads(fit_member, range(n_members), threads)
        return [
            tree._replace(leaf_values=tree.leaf_values / n_members)
            for trees in members
            for tree in trees
        ]

    def _member_trees(
        self,
        member: int,
        main_effects: MainEffects,
        learning_rate: float,
        interactions: Sequence[ForcedSplits],
        n_rounds: int,
        advance: progress.Advance,
    ) -> list[ObliviousTree]:
        booster = Booster(
            self._examples,
            len(self._examples),
            main_effects,
            learning_rate,
            self._member_seed(member),
            interactions,
            self._max_order,
        )
        trees = []
        for _ in range(n_rounds):
            trees.append(booster.boost())
            advance(1)
        return trees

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


def _bag_shape(n_rounds: int, max_trees: int, max_bag_size: int) -> tuple[int, int]:
    """How many members fit, and the rounds of each. Trees to spare allow shorter steps."""
    n_members = int(np.clip(max_trees // n_rounds, 1, max_bag_size))
    if n_members == max_bag_size:
        return n_members, n_rounds
    return n_members, max_trees // n_members


def _soft_argmin(losses: np.ndarray) -> int:
    """The mean of the rounds, weighted by how near each is to the least loss.

    The validation loss is flat near its least, so the best round itself is mostly chance.
    """
    weights = np.exp((losses.min() - losses) / LOSS_TEMPERATURE)
    return round(np.average(np.arange(len(losses)), weights=weights))
