"""The recipe: held-out rows say how far to go, and then every row is used to go that far."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from nearbayes import progress
from nearbayes.messages import say
from nearbayes.scorecard.binned import Arrangement, Binned
from nearbayes.scorecard.bins import Bins
from nearbayes.scorecard.boosting import Booster, Grid
from nearbayes.scorecard.card import MOST_POINTS, POINTS, Card
from nearbayes.scorecard.curves import PENALTIES, Curves, Regression, basis_of, blocks, log_loss
from nearbayes.scorecard.purity import purified
from nearbayes.scorecard.tables import Table
from nearbayes.scorecard.unknowns import Trial, fit_unknowns
from nearbayes.table.examples import Examples
from nearbayes.table.sampling import folds

RATE = 0.12
HASTE = 2  # The trial takes steps so many times as long, and so needs fewer.
MORE_ROUNDS = 1.15  # All the rows bear more rounds than the trial's share of them.
MOST_ROUNDS, MOST_ROUND_CLASSES = 700, 30_000
PATIENCE = 25
PROGRESS = 0.001  # A smaller share of the loss is not worth more tables.
TRIAL_STEPS, FINAL_STEPS = 8, 25
HELD_OUT_ROWS = 500
CURVE_ROWS = 40_000  # Enough for a few numbers a column.


class _Split(NamedTuple):
    taught: np.ndarray
    held_out: np.ndarray


def train(examples: Examples, keys: np.ndarray, seed: int) -> Card:
    """The examples are in the order of their keys, as `shuffle` leaves them."""
    bins = Bins.fit(examples.rows)
    arrangement, rows = Arrangement.of(examples, keys, bins)
    with threadpool_limits(1, "blas"):
        basis = basis_of(rows)
        splits = _enough(folds(examples, keys))
        penalty, starts = _choose_penalty(rows, splits, basis)
        n_rounds, trials = _try_rounds(rows, splits, starts, seed)
        curves = Regression(rows[np.arange(min(len(rows), CURVE_ROWS))], basis).fit(penalty, FINAL_STEPS)
        draft = purified(rows, curves, _boost(rows, curves, n_rounds, seed))
        shifts, fading = fit_unknowns(rows, draft, trials, seed)
    tables = draft.tables
    for curve, shift in zip(tables, shifts, strict=False):
        curve.values[1:] += shift
    places = np.argsort(arrangement.columns)
    tables = [*(tables[place] for place in places), *tables[len(places) :]]
    counts = [rows.counts(at)[own] for at, own in zip(places, arrangement.bin_places, strict=True)]
    return Card(
        bins,
        np.log(rows.prior)[arrangement.class_places],
        tuple(_in_points(arrangement.undone(table)) for table in tables),
        fading[places],
        np.concatenate(counts) / counts[0].sum(),
    )


def _enough(every: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[_Split]:
    splits: list[_Split] = []
    for split in every:
        splits.append(_Split(*split))
        if sum(len(held_out) for _, held_out in splits) >= HELD_OUT_ROWS:
            break
    return splits


def _choose_penalty(rows: Binned, splits: list[_Split], basis: csr_array) -> tuple[float, list[Curves]]:
    """One step stiffer than the best, which leaves boosting the sharp part. Also its curves."""
    if not splits:  # Every class has one row.
        return PENALTIES[-1], []
    regressions = [Regression(rows[split.taught[:CURVE_ROWS]], basis) for split in splits]
    judges = [rows[split.held_out] for split in splits]
    least, tried = np.inf, []
    for penalty in PENALTIES:
        curves = [regression.fit(penalty, TRIAL_STEPS) for regression in regressions]
        if (loss := sum(map(_loss, curves, judges))) >= least:
            break
        least, tried = loss, [*tried[-1:], (penalty, curves)]
    return tried[0]


def _loss(curves: Curves, rows: Binned) -> float:
    chances = [
        curves.shares(block)[rows.labels[at], np.arange(block.shape[0])]
        for at, block in blocks(rows)
    ]
    return log_loss(np.concatenate(chances), rows.weights)


def _try_rounds(
    rows: Binned, splits: list[_Split], starts: list[Curves], seed: int
) -> tuple[int, list[Trial]]:
    """How many rounds to take, and each split's model at that point."""
    boosters = [
        Booster(rows[np.concatenate(split)], len(split.taught), curves, RATE * HASTE, seed)
        for split, curves in zip(splits, starts, strict=True)
    ]
    most = int(min(MOST_ROUNDS, MOST_ROUND_CLASSES / rows.n_classes) / HASTE / MORE_ROUNDS)
    best, least = 0, sum(booster.held_out_loss() for booster in boosters)
    rounds: list[list[Grid]] = []
    with progress.task(say("Tuning")) as advance:
        while len(rounds) < min(most, best * 1.125 + PATIENCE / np.sqrt(len(boosters) or 1)):
            rounds.append([booster.advance() for booster in boosters])
            if (loss := sum(booster.held_out_loss() for booster in boosters)) < least * (1 - PROGRESS):
                best, least = len(rounds), loss
            advance(1)
    trials = [
        Trial(purified(rows[taught], starts[at], (own[at] for own in rounds[:best])), rows[held_out])
        for at, (taught, held_out) in enumerate(splits)
    ]
    return round(best * HASTE * MORE_ROUNDS), trials


def _boost(rows: Binned, curves: Curves, n_rounds: int, seed: int) -> Iterator[Grid]:
    booster = Booster(rows, len(rows), curves, RATE, seed)
    with progress.task(say("Fitting"), n_rounds) as advance:
        for _ in range(n_rounds):
            yield booster.advance()
            advance(1)


def _in_points(table: Table) -> Table:
    centred = table.values - table.values.mean(axis=-1, keepdims=True, dtype=float)
    points = (centred * POINTS).round().clip(-MOST_POINTS, MOST_POINTS)
    return table._replace(values=points.astype(np.int32))
