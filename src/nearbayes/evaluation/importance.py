"""Permutation importance: the rise in held-out log loss or RMSE when a column is shuffled."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.core import progress
from nearbayes.core.codes import dense_codes
from nearbayes.core.hashing import hash_integers, occurrence_numbers
from nearbayes.core.messages import say
from nearbayes.core.threads import map_on_threads
from nearbayes.data.encoder import encode
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.rows import Rows
from nearbayes.evaluation.number_metrics import unit_of
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.tested_rows import TestedRows
from nearbayes.evaluation.uncertainty import Estimate
from nearbayes.pipeline.fitted import FittedModel

_TOTAL_PREDICTIONS = 40_000  # for all the columns together
_MIN_ROWS = 300
_MAX_ROWS = 4_000
_MAX_USES_OF_A_ROW = 5


class Importance(NamedTuple):
    column: str
    rise: float  # in log loss, or in RMSE in the target's unit
    standard_error: float


class _Swaps(NamedTuple):
    """One fold's sampled rows, each with a donor from which it takes one column at a time."""

    result: EvaluationResult
    fitted: FittedModel
    rows: Rows
    donors: Rows
    y: np.ndarray
    usual_losses: np.ndarray

    def losses(self, name: str, threads: int) -> np.ndarray:
        """A row whose donor has the same cell keeps its loss, and is not predicted again."""
        is_swapped = np.array([c.name == name for c in self.fitted.schema.encoded_columns])
        permuted = _with_columns_of(self.rows, self.donors, is_swapped)
        is_changed = (permuted.numbers != self.rows.numbers).any(axis=1)
        is_changed |= (permuted.codes != self.rows.codes).any(axis=1)
        is_changed |= is_swapped[self.rows.n_dense :].any()
        changed = np.flatnonzero(is_changed)
        losses = self.usual_losses.copy()
        if len(changed):
            predicted = self.result.task.predict(self.fitted, permuted[changed], threads)
            losses[changed] = _losses(self.result, predicted, self.y[changed])
        return losses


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
    target_codes = dense_codes(tested.y) if result.is_regression else tested.y
    strata = np.zeros(len(tested.y), np.intp) if result.is_regression else tested.y
    hashes = frame_hashes(frame.select(sorted(used))) + target_codes.astype(np.uint64)
    shuffled = np.argsort(hash_integers(hashes + occurrence_numbers(hashes)))
    sample_size = min(max(_TOTAL_PREDICTIONS // len(names), _MIN_ROWS), _MAX_ROWS)
    sample = _balanced_sample(shuffled, strata, sample_size)
    losses = _losses(result, tested.by_model[model].take(sample), tested.y[sample])
    permuted_losses = np.tile(losses, (len(names), 1))
    random = np.random.default_rng(0)
    with progress.task(say("Shuffling columns"), len(by_fold)) as advance:
        for fold, fitted in by_fold.items():
            in_fold = tested.folds[sample] == fold
            positions = sample[in_fold]
            if not len(positions):
                continue
            donors = random.choice(shuffled[tested.folds[shuffled] == fold], len(positions))
            rows = encode(frame[positions], fitted.schema, threads)
            donor_rows = encode(frame[donors], fitted.schema, threads)
            swaps = _Swaps(result, fitted, rows, donor_rows, tested.y[positions], losses[in_fold])
            # There are too few rows to keep the threads busy, so they take a column each.
            losses_of = partial(swaps.losses, threads=max(1, threads // len(names)))
            permuted_losses[:, in_fold] = map_on_threads(losses_of, names, threads)
            advance(1)
    mean = _reweighted_mean(tested, strata, sample)
    importances = []
    for name, column_losses in zip(names, permuted_losses, strict=True):
        unit = 1.0
        if result.is_regression:
            unit = unit_of(losses, column_losses)
            rmse = mean(np.square(losses / unit)).sqrt()
            rise = mean(np.square(column_losses / unit)).sqrt() - rmse
        else:
            rise = mean(column_losses - losses)
        importances.append(Importance(name, unit * rise.value, unit * math.sqrt(rise.variance)))
    return sorted(importances, key=lambda column: -column.rise)


def field_names(result: EvaluationResult) -> tuple[str, str, str]:
    """What users see the fields of an `Importance` as, in a frame or in JSON."""
    return "column", "rmse_rise" if result.is_regression else "log_loss_rise", "standard_error"


def _losses(result: EvaluationResult, predicted: Any, y: np.ndarray) -> np.ndarray:
    """Each row's log loss or, for a number, its error."""
    return predicted.errors(y) if result.is_regression else predicted.log_losses(y)


def _balanced_sample(shuffled: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """As many rows of each class, so that a rare one is measured too."""
    by_class = [shuffled[labels[shuffled] == code] for code in np.unique(labels)]
    per_class = math.ceil(size / len(by_class))
    sizes = [min(per_class, _MAX_USES_OF_A_ROW * len(rows)) for rows in by_class]
    return np.concatenate(list(map(np.resize, by_class, sizes)))


def _reweighted_mean(
    tested: TestedRows, strata: np.ndarray, sample: np.ndarray
) -> Callable[[np.ndarray], Estimate]:
    """Each class's sample stands for all its rows. A row that was used again is still one row."""
    labels = strata[sample]
    rows_per_draw = np.bincount(strata)[labels] / np.bincount(labels)[labels]
    weights = tested.weights[sample] * rows_per_draw
    units = sample if tested.groups is None else tested.groups[sample]
    unit_codes = np.unique(units, return_inverse=True)[1]
    return partial(Estimate.mean, weights=weights, groups=unit_codes)


def _with_columns_of(rows: Rows, donors: Rows, is_swapped: np.ndarray) -> Rows:
    of_numbers, of_codes, of_bags = np.split(is_swapped, [rows.numbers.shape[1], rows.n_dense])
    numbers = np.where(of_numbers, donors.numbers, rows.numbers)
    codes = np.where(of_codes, donors.codes, rows.codes)
    bags = tuple((donors if swap else rows).bags[index] for index, swap in enumerate(of_bags))
    return Rows(numbers, codes, rows.levels, bags=bags)
