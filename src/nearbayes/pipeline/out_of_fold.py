"""Out-of-fold probabilities on the scale of the final model, for setting its thresholds.

Each fold's model puts tied rows at a slightly different probability, and is less sure than the
model of all the rows. A threshold taken from those probabilities as they are can land on the wrong
side of a tie. So they are first carried over to the final model by quantile mapping.
"""

from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.models.protocol import Model
from nearbayes.models.refitting import Refit, refits

_MAPPING_ROWS = 3000
_MANY_COPIES = 20  # Among so many equal rows, one row's label hardly moves their probability.
_DECIMALS = 12  # Rounding hides the nudge with which a model settles a tie.


class Unseen(NamedTuple):
    """Training rows, each answered as the final model would answer a new row like it."""

    probabilities: np.ndarray  # (rows, classes); each class is mapped apart, so sums may not be 1
    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None = None


def out_of_fold(model: Model, examples: Examples, threads: int) -> Unseen:
    """`model` was fitted to all of `examples`."""
    common = _common_rows(examples)
    parts, validations = [], []
    for refit in refits(model, examples, threads, times_enough=4):
        rows = refit.validation.rows
        probabilities = _mapped(refit, model, threads)
        repeated = np.flatnonzero(np.isin(_cell_keys(rows), common))
        if len(repeated):
            probabilities[repeated] = _rounded(model, rows[repeated], threads)
        parts.append(probabilities)
        validations.append(refit.validation)
    if not parts:
        raise InputError(
            say("There are too few rows, groups or times to hold any out, as this rule needs.")
        )
    tested = Examples.joined(validations)
    return Unseen(np.concatenate(parts), tested.labels, tested.weights, tested.groups)


def _mapped(refit: Refit, final: Model, threads: int) -> np.ndarray:
    """Both models learned the fold's training rows, so their quantiles there are comparable."""
    shared = refit.training.rows[:_MAPPING_ROWS]
    source = _rounded(refit.model, shared, threads)
    target = _rounded(final, shared, threads)
    probabilities = _rounded(refit.model, refit.validation.rows, threads)
    by_class = zip(probabilities.T, source.T, target.T, strict=True)
    return np.column_stack([_quantile_map(*columns) for columns in by_class]).round(_DECIMALS)


def _quantile_map(values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A tie in `source` goes to the value of `target` at its middle rank."""
    knots, counts = np.unique(source, return_counts=True)
    middle_ranks = counts.cumsum() - (counts + 1) // 2
    images = np.sort(target)[middle_ranks]
    if knots[0] > 0:
        knots = np.r_[0, knots]
        images = np.r_[0, images]
    return np.interp(values, knots, images)


def _common_rows(examples: Examples) -> np.ndarray:
    """The keys of the rows that many subjects share in every cell."""
    keys = _cell_keys(examples.rows)
    if examples.groups is not None:
        keys = np.unique(np.column_stack([keys, examples.groups.astype(np.uint64)]), axis=0)[:, 0]
    distinct, copies = np.unique(keys, return_counts=True)
    return distinct[copies >= _MANY_COPIES]


def _cell_keys(rows: Rows) -> np.ndarray:
    return value_hashes(rows, np.zeros(len(rows), np.int32))


def _rounded(model: Model, rows: Rows, threads: int) -> np.ndarray:
    return model.probabilities(rows, threads).round(_DECIMALS)
