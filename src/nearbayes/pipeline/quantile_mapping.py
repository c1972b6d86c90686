"""Out-of-fold probabilities on the scale of the final model, for setting its thresholds.

Each fold's model puts tied rows at a slightly different probability, and is less sure than the
model of all the rows. A threshold taken from those probabilities as they are can land on the wrong
side of a tie. So they are first carried over to the final model by quantile mapping.

For a threshold, a model that has cross-validated itself is not fitted again: its `out_of_bag`
predictions are used as they are, and so are those of kNN by leave-one-out. That is too rough for
prediction sets, whose cutoffs lie in the tail, where the final model differs most: a rare class
would be covered about 2 points too seldom.

For every model, a row with many copies takes the final model's probabilities.
"""

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.models.out_of_fold import OutOfFold, cross_validate_model
from nearbayes.models.protocol import Model

_MAPPING_ROWS = 3000
_MANY_COPIES = 20  # Among so many equal rows, one row's label hardly moves their probability.
_DECIMALS = 12  # Rounding hides the nudge with which a model settles a tie.


def mapped_out_of_fold(
    model: Model, examples: Examples, threads: int, *, for_sets: bool
) -> OutOfFold[Model]:
    """Training rows, each with the probabilities that `model` would give a new row like it.

    `model` was fitted to all of `examples`. Each class is mapped apart, so a row's probabilities
    may not add up to 1.
    """
    record = None if for_sets else model.out_of_bag
    if record is None and not for_sets:
        record = model.leave_one_out_predictions(threads)
    if record is None:
        record = _refitted_and_mapped(model, examples, threads)
    probabilities = record.responses.round(_DECIMALS)
    is_common = _is_common(examples)[record.positions]
    if is_common.any():
        common_rows = examples.rows[record.positions[is_common]]
        probabilities[is_common] = _rounded(model, common_rows, threads)
    return record.with_responses(probabilities)


def _refitted_and_mapped(model: Model, examples: Examples, threads: int) -> OutOfFold[Model]:
    record = cross_validate_model(model, examples, threads, size_factor=4)
    if record is None:
        raise InputError(
            say("There are too few rows, groups or times to hold any out, as this rule needs.")
        )
    # Both models learned a fold's training rows, so their quantiles there are comparable.
    shared_by_fold = [fold.training[:_MAPPING_ROWS] for fold in record.folds]
    # The folds have most of those rows in common, and the final model predicts each only once.
    all_shared = np.unique(np.concatenate(shared_by_fold))
    final = _rounded(model, examples.rows[all_shared], threads)
    mapped = []
    by_fold = record.by_fold(record.responses.round(_DECIMALS))
    for shared, fold_model, probabilities in zip(
        shared_by_fold, record.models, by_fold, strict=True
    ):
        source = _rounded(fold_model, examples.rows[shared], threads)
        target = final[all_shared.searchsorted(shared)]
        mapped.append(np.column_stack([*map(_quantile_map, probabilities.T, source.T, target.T)]))
    return record.with_responses(np.concatenate(mapped))


def _quantile_map(values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A tie in `source` goes to the value of `target` at its middle rank."""
    knots, counts = np.unique(source, return_counts=True)
    middle_ranks = counts.cumsum() - (counts + 1) // 2
    images = np.sort(target)[middle_ranks]
    if knots[0] > 0:
        knots = np.r_[0, knots]
        images = np.r_[0, images]
    return np.interp(values, knots, images)


def _is_common(examples: Examples) -> np.ndarray:
    """A mask of the rows whose every cell many subjects share."""
    hashes = value_hashes(examples.rows)
    once_per_subject = hashes
    if examples.groups is not None:
        pairs = np.column_stack([hashes, examples.groups.astype(np.uint64)])
        once_per_subject = np.unique(pairs, axis=0)[:, 0]
    distinct, n_subjects = np.unique(once_per_subject, return_counts=True)
    return np.isin(hashes, distinct[n_subjects >= _MANY_COPIES])


def _rounded(model: Model, rows: Rows, threads: int) -> np.ndarray:
    return model.responses(rows, threads).round(_DECIMALS)
