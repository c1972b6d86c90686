"""Permutation importance: the rise in held-out log loss when a column's cells are shuffled."""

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
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.tested_rows import TestedRows
from nearbayes.evaluation.uncertainty import Estimate
from nearbayes.evaluation.whole_columns import class_codes

_TOTAL_PREDICTIONS = 40_000  # for all the columns together
_MIN_ROWS = 300
_MAX_ROWS = 4_000
_MAX_USES_OF_A_ROW = 5


class Importance(NamedTuple):
    column: str
    log_loss_rise: float
    standard_error: float


def importance(
    result: EvaluationResult,
    frame: pl.DataFrame,
    model: str,
    threads: int,
    only: Collection[str] | None = None,
) -> list[Importance]:
    """`frame` has the tested rows, in their order. The most important column comes first."""
    tested = result.tested
    by_fold = {
        fold: models[model] for fold, models in enumerate(result.fold_models) if model in models
    }
    used = {column.name for fitted in by_fold.values() for column in fitted.schema.columns}
    names = [name for name in frame.columns if name in used and (only is None or name in only)]
    if not names:
        return []
    hashes = frame_hashes(frame.select(sorted(used))) + tested.labels.astype(np.uint64)
    shuffled = np.argsort(hash_integers(hashes + occurrence_numbers(hashes)))
    sample_size = min(max(_TOTAL_PREDICTIONS // len(names), _MIN_ROWS), _MAX_ROWS)
    sample = _balanced_sample(shuffled, tested.labels, sample_size)
    rises = np.zeros((len(names), len(sample)))
    random = np.random.default_rng(0)
    with progress.task(say("Shuffling columns"), len(by_fold) * len(names)) as advance:
        for fold, fitted in by_fold.items():
            in_fold = tested.folds[sample] == fold
            positions = sample[in_fold]
            if not len(positions):
                continue
            donors = random.choice(shuffled[tested.folds[shuffled] == fold], len(positions))
            rows = encode(frame[positions], fitted.schema, threads)
            donor_rows = encode(frame[donors], fitted.schema, threads)
            labels = tested.labels[positions]
            losses = tested.by_model[model].take(positions).log_losses(labels)
            codes = class_codes(fitted.class_names, result.classes)
            for index, name in enumerate(names):
                is_swapped = np.array([c.name == name for c in fitted.schema.encoded_columns])
                permuted = _with_columns_of(rows, donor_rows, is_swapped)
                predicted = ClassPredictions.of(fitted.model.responses(permuted, threads))
                permuted_losses = predicted.recoded(codes, len(result.classes)).log_losses(labels)
                rises[index, in_fold] = permuted_losses - losses
                advance(1)
    importances = [
        Importance(name, mean.value, math.sqrt(mean.variance))
        for name, mean in zip(names, _reweighted_means(rises, tested, sample), strict=True)
    ]
    return sorted(importances, key=lambda column: -column.log_loss_rise)


def _balanced_sample(shuffled: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """As many rows of each class, so that a rare one is measured too."""
    by_class = [shuffled[labels[shuffled] == code] for code in np.unique(labels)]
    per_class = math.ceil(size / len(by_class))
    sizes = [min(per_class, _MAX_USES_OF_A_ROW * len(rows)) for rows in by_class]
    return np.concatenate(list(map(np.resize, by_class, sizes)))


def _reweighted_means(values: np.ndarray, tested: TestedRows, sample: np.ndarray) -> list[Estimate]:
    """Each class's sample stands for all its rows. A row that was used again is still one row."""
    labels = tested.labels[sample]
    rows_per_draw = np.bincount(tested.labels)[labels] / np.bincount(labels)[labels]
    weights = tested.weights[sample] * rows_per_draw
    units = sample if tested.groups is None else tested.groups[sample]
    unit_codes = np.unique(units, return_inverse=True)[1]
    return [Estimate.mean(row, weights, unit_codes) for row in values]


def _with_columns_of(rows: Rows, donors: Rows, is_swapped: np.ndarray) -> Rows:
    of_numbers, of_codes, of_bags = np.split(is_swapped, [rows.numbers.shape[1], rows.n_dense])
    numbers = np.where(of_numbers, donors.numbers, rows.numbers)
    codes = np.where(of_codes, donors.codes, rows.codes)
    bags = tuple((donors if swap else rows).bags[index] for index, swap in enumerate(of_bags))
    return Rows(numbers, codes, rows.levels, bags=bags)
