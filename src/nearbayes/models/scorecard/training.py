"""The recipe: held-out rows say how far to go, and then every row is used to go that far."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.threads import one_blas_thread
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.models.blend import effective_weights
from nearbayes.models.formula import UNKNOWN_BIN, LookupTable, Marginals
from nearbayes.models.losses import smoothed_log_prior
from nearbayes.models.scorecard.binned import Arrangement, Binned
from nearbayes.models.scorecard.bins import Bins
from nearbayes.models.scorecard.boosting import Booster, Grid, Lead
from nearbayes.models.scorecard.card import MOST_POINTS, POINTS, Card
from nearbayes.models.scorecard.copies import shared_among_copies
from nearbayes.models.scorecard.curves import Curves, Regression, basis_of, blocks, log_loss
from nearbayes.models.scorecard.purity import Draft, purified
from nearbayes.models.scorecard.unknowns import Trial, fit_unknowns, intercept_shifts

PENALTIES = tuple(2.0 * 4.0**power for power in range(5, -3, -1))
TRIAL_STEPS, FINAL_STEPS = 8, 25
CURVE_ROWS = 40_000  # Enough for a few numbers a column.
RATE = 0.14
HASTE = 2  # A trial takes steps so many times as long, and so needs fewer.
MORE_ROUNDS = 1.3  # All the rows bear more rounds than a trial's share of them.
PATIENCE = 25
EXPLORING = 25  # rounds after patience runs out, in search of what greed would miss
WORTHWHILE = 0.005  # Unless boosting saves this share of the loss, the curves stand alone.
MOST_LEADS = 8
PROGRESS = 0.0005  # A smaller share of the loss is not worth more tables.
HELD_OUT_ROWS = 500

Split = tuple[np.ndarray, np.ndarray]  # the positions of the rows to learn from, and of the others


class Plan(NamedTuple):
    penalty: float = PENALTIES[-1]
    n_rounds: int = 0
    leads: Sequence[Lead] = ()  # what a trial found by luck


class _Start(NamedTuple):
    penalty: float
    curves: list[Curves]  # for each split
    loss: float


def train(
    examples: Examples, keys: np.ndarray, seed: int
) -> tuple[Card, list[tuple[Split, np.ndarray]]]:
    """The card for the plain columns, and each split with their evidence on its held-out rows.

    The examples are in the order of their keys, as `shuffle` leaves them.
    """
    splits = list(_enough(inner_folds(examples, keys)))
    if not examples.rows.n_dense:
        log_prior = smoothed_log_prior(
            examples.labels, examples.n_classes, effective_weights(examples)
        )
        silence = (np.zeros((len(held_out), examples.n_classes)) for _, held_out in splits)
        return Card.of_prior(log_prior), list(zip(splits, silence, strict=True))
    with one_blas_thread():
        trainer = Trainer(examples.without_bags, keys, seed)
        plan, trials = trainer.try_out(splits)
        tried = zip(splits, map(trainer.evidence, trials), strict=True)
        card = trainer.calibrated_card(trainer.follow(plan), trials)
        return replace(card, bins=card.bins.with_patterns(examples.without_bags.rows)), list(tried)


class Trainer:
    def __init__(self, examples: Examples, keys: np.ndarray, seed: int) -> None:
        self._bins = Bins.fit(examples, keys)
        self._seed = seed
        self._arrangement, self._rows = Arrangement.of(examples, keys, self._bins)
        self._basis = basis_of(self._rows)

    def try_out(self, splits: list[Split]) -> tuple[Plan, list[Trial]]:
        """The plan that does best on the held-out rows, and the draft that each split came to."""
        if not splits:  # Each class has one row, group or time.
            return Plan(), []
        rows, (stiff, best) = self._rows, self._choose_curves(splits)
        rounds, loss, finds = self._choose_rounds(splits, stiff.curves)
        start, rounds = (best, []) if best.loss * (1 - WORTHWHILE) <= loss else (stiff, rounds)
        trials = [
            Trial(
                self._draft(rows[taught], curves, (grids[at] for grids in rounds)),
                taught,
                rows[held_out],
            )
            for at, ((taught, held_out), curves) in enumerate(
                zip(splits, start.curves, strict=True)
            )
        ]
        n_rounds = round(len(rounds) * HASTE * MORE_ROUNDS)
        return Plan(start.penalty, n_rounds, finds[:MOST_LEADS]), trials

    def follow(self, plan: Plan) -> Draft:
        rows = self._rows
        some = rows[np.arange(min(len(rows), CURVE_ROWS))]
        curves = Regression(some, self._basis).fit(plan.penalty, FINAL_STEPS)

        def grids() -> Iterator[Grid]:
            booster = Booster(rows, len(rows), curves, RATE, self._seed, plan.leads)
            with progress.task(say("Fitting"), plan.n_rounds) as advance:
                for _ in range(plan.n_rounds):
                    yield booster.advance()
                    advance(1)

        return self._draft(rows, curves, grids())

    def evidence(self, trial: Trial) -> np.ndarray:
        """(held-out rows, classes)"""
        draft, _, rows = trial
        points = sum(table.look_up(rows.bins) for table in draft.tables)
        evidence = points + (draft.intercept - np.log(self._rows.prior))
        return evidence[:, self._arrangement.class_places]

    def card(self, draft: Draft) -> Card:
        """In which unknown cells score nothing, and leave the others' points as they are."""
        rows, arrangement = self._rows, self._arrangement
        shifts = intercept_shifts(rows, draft)
        places, curves, counts = np.argsort(arrangement.columns), [], []
        for place, bin_places in zip(places, arrangement.bin_places, strict=True):
            values = draft.tables[place].values + shifts[place]
            values[UNKNOWN_BIN] = 0
            curves.append(LookupTable.curve(place, values))
            counts.append(rows.counts(place)[bin_places])
        tables = map(arrangement.undone, [*curves, *draft.tables[len(places) :]])
        return Card(
            self._bins,
            np.log(rows.prior)[arrangement.class_places],
            tuple(map(_in_points, tables)),
            np.zeros(len(places)),
            np.concatenate(counts) / counts[0].sum(),
        )

    def calibrated_card(self, draft: Draft, trials: list[Trial]) -> Card:
        """Which backs off to the marginals as cells go unknown, if there are trials to say how."""
        card = self.card(draft)
        if not trials:
            return card
        arrangement = self._arrangement
        varying = self._bins.varying[arrangement.columns]
        unknowns = fit_unknowns(self._rows, draft, trials, varying, self._seed)
        places = np.argsort(arrangement.columns)
        curves = (
            arrangement.undone(LookupTable.curve(at, unknowns.marginals[at])) for at in places
        )
        marginals = Marginals(tuple(map(_in_points, curves)), unknowns.redundancies[places])
        fading = np.array([unknowns.fading[group].mean() for group in arrangement.copies])
        return replace(card, fading=fading[places], marginals=marginals)

    def _draft(self, rows: Binned, curves: Curves, grids: Iterable[Grid]) -> Draft:
        return shared_among_copies(purified(rows, curves, grids), self._arrangement.copies)

    def _choose_curves(self, splits: list[Split]) -> tuple[_Start, _Start]:
        """One step stiffer than the best, which leaves boosting the sharp part; and the best."""
        rows = self._rows
        regressions = [Regression(rows[taught[:CURVE_ROWS]], self._basis) for taught, _ in splits]
        judges = [rows[held_out] for _, held_out in splits]
        tried: list[_Start] = []
        for penalty in PENALTIES:
            curves = [regression.fit(penalty, TRIAL_STEPS) for regression in regressions]
            start = _Start(penalty, curves, sum(map(_loss, curves, judges)))
            if tried and start.loss >= tried[-1].loss:
                break
            tried = [*tried[-1:], start]
        return tried[0], tried[-1]

    def _choose_rounds(
        self, splits: list[Split], starts: list[Curves]
    ) -> tuple[list[list[Grid]], float, list[Lead]]:
        """Each split's grid in each round up to the best, the loss there, and the first's finds."""
        boosters = [
            Booster(
                self._rows[np.concatenate(split)], len(split[0]), curves, RATE * HASTE, self._seed
            )
            for split, curves in zip(splits, starts, strict=True)
        ]
        most = _most_rounds(self._rows) // (HASTE * MORE_ROUNDS)
        best, least = 0, sum(booster.held_out_loss() for booster in boosters)
        rounds: list[list[Grid]] = []
        with progress.task(say("Tuning, round")) as advance:
            while len(rounds) < most:
                overdue = (len(rounds) - best * 1.125) * np.sqrt(len(boosters)) - PATIENCE
                if overdue >= EXPLORING:
                    break
                for booster in boosters if overdue >= 0 else ():
                    booster.explore()
                rounds.append([booster.advance() for booster in boosters])
                loss = sum(booster.held_out_loss() for booster in boosters)
                if loss < least * (1 - PROGRESS):
                    best, least = len(rounds), loss
                advance(1)
        return rounds[:best], least, boosters[0].finds


def _most_rounds(rows: Binned) -> float:
    """Fewer for a small table, which has less to tell, and for many classes, to bound the size."""
    return min(100 + len(rows) * (rows.n_classes - 1) / 25, 700, 30_000 / rows.n_classes)


def _enough(splits: Iterable[Split]) -> Iterator[Split]:
    judged = 0
    for split in splits:
        yield split
        if (judged := judged + len(split[1])) >= HELD_OUT_ROWS:
            return


def _loss(curves: Curves, rows: Binned) -> float:
    chances = [
        curves.shares(block)[rows.labels[at], np.arange(block.shape[0])]
        for at, block in blocks(rows)
    ]
    return log_loss(np.concatenate(chances), rows.weights)


def _in_points(table: LookupTable) -> LookupTable:
    centred = table.values - table.values.mean(axis=-1, keepdims=True, dtype=float)
    points = (centred * POINTS).round().clip(-MOST_POINTS, MOST_POINTS)
    return table._replace(values=points.astype(np.int32))
