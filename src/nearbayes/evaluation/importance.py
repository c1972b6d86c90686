"""How much a model leans on each column: the rise in held-out log loss when it is shuffled."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.core import progress
from nearbayes.core.hashing import hash_integers, occurrence_numbers
from nearbayes.core.messages import say
from nearbayes.data.encoder import encode
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.rows import Rows
from nearbayes.evaluation.columns import class_codes
from nearbayes.evaluation.estimates import Estimate
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.scores import Answers

_PREDICTIONS, _FEWEST, _MOST = 40_000, 300, 4_000  # for all the columns; for each


class Importance(NamedTuple):
    column: str
    log_loss_rise: float
    standard_error: float


def importance(
    outcome: Outcome,
    frame: pl.DataFrame,
    model: str,
    threads: int,
    only: Collection[str] | None = None,
) -> list[Importance]:
    """`frame` has the held-out rows, in their order. Largest first."""
    held, classes = outcome.held_out, outcome.classes
    fitted = {f: each[model] for f, each in enumerate(outcome.classifiers) if model in each}
    used = {column.name for each in fitted.values() for column in each.schema.columns}
    names = [name for name in frame.columns if name in used and (only is None or name in only)]
    if not names:
        return []
    keys = frame_hashes(frame.select(sorted(used))) + held.labels.astype(np.uint64)
    order = np.argsort(hash_integers(keys + occurrence_numbers(keys)))
    probes = _probes(order, held.labels, min(max(_PREDICTIONS // len(names), _FEWEST), _MOST))
    rises, random = np.zeros((len(names), len(probes))), np.random.default_rng(0)
    with progress.task(say("Shuffling columns"), len(fitted) * len(names)) as advance:
        for fold, classifier in fitted.items():
            here = probes[own := held.folds[probes] == fold]
            if not len(here):
                continue
            donors = random.choice(order[held.folds[order] == fold], len(here))
            rows, others = (encode(frame[at], classifier.schema, threads) for at in (here, donors))
            before = held.answers[model].at(here).losses(held.labels[here])
            shares = np.zeros((len(here), len(classes)))
            seen = class_codes(classifier.class_names, classes)
            for at, name in enumerate(names):
                swapped = np.array([c.name == name for c in classifier.schema.encoded_columns])
                mixed = _mixed(rows, others, swapped)
                shares[:, seen] = classifier.model.probabilities(mixed, threads)
                rises[at, own] = Answers.of(shares).losses(held.labels[here]) - before
                advance(1)
    # Each class's probes stand for all its rows. A row that was probed again is still one row.
    labels = held.labels[probes]
    weights = held.weights[probes] * np.bincount(held.labels)[labels] / np.bincount(labels)[labels]
    units = np.unique(probes if held.groups is None else held.groups[probes], return_inverse=True)[
        1
    ]
    means = (Estimate.mean(rise, weights, units) for rise in rises)
    found = (
        Importance(n, m.value, math.sqrt(m.variance)) for n, m in zip(names, means, strict=True)
    )
    return sorted(found, key=lambda each: -each.log_loss_rise)


def _probes(order: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """As many of each class, so that a rare one is measured too. A row serves up to five times."""
    by_class = [order[labels[order] == code] for code in np.unique(labels)]
    each = -(-count // len(by_class))
    return np.concatenate([np.resize(rows, min(each, 5 * len(rows))) for rows in by_class])


def _mixed(rows: Rows, others: Rows, swapped: np.ndarray) -> Rows:
    of_numbers, of_codes, of_bags = np.split(swapped, [rows.numbers.shape[1], rows.n_dense])
    numbers = np.where(of_numbers, others.numbers, rows.numbers)
    codes = np.where(of_codes, others.codes, rows.codes)
    bags = tuple((others if swap else rows).bags[at] for at, swap in enumerate(of_bags))
    return Rows.of(numbers, codes, rows.levels, bags=bags)
