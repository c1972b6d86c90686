"""Fitting the whole ensemble: the number and category columns by stacking, and any texts on top."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.blas import one_blas_thread
from nearbayes.data.examples import Examples
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Member
from nearbayes.models.auto.missing_values import MissingValueWeights
from nearbayes.models.auto.stacking import Stacker
from nearbayes.models.losses import LOG_LOSS, SQUARED_ERROR
from nearbayes.models.out_of_fold import Fold, OutOfFold
from nearbayes.models.outliers import RobustScale

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

TEXT_VALIDATION_ROWS = 2500  # Enough for a few weights.
_NUMPY_SECONDS_PER_CELL = 8e-5


class Ensemble(NamedTuple):
    examples: Examples  # a copy of the training rows, in the order given
    features: Features
    baseline: np.ndarray
    members: tuple[Member, ...]
    weights: np.ndarray
    missing_value_weights: MissingValueWeights
    text_model: "TextModel | None"
    validation_predictions: OutOfFold[Any] | None


def fit_ensemble(
    examples: Examples, kinds: Sequence[type[Member]], seed: int, threads: int
) -> tuple[Ensemble, RobustScale | None]:
    """With the scale in which the members see a numeric target."""
    examples = Examples.joined([examples.with_normalized_weights()])
    kinds = [kind for kind in kinds if examples.rows.n_dense and kind.suits(examples)]
    kernels.expect(_NUMPY_SECONDS_PER_CELL * len(examples) * examples.rows.n_dense)
    # The matrices are small, so threads do more good on whole folds than inside BLAS.
    with one_blas_thread():
        order, hashes = shuffle_by_content(examples, seed)
        scale = RobustScale.fit(examples[order], hashes, seed) if examples.is_regression else None
        learned = scale.standardized(examples) if scale else examples
        stacker = Stacker(learned[order], hashes, SQUARED_ERROR if scale else LOG_LOSS, threads)
        members, fold_members = stacker.fit_members(kinds, seed)
        members, weights, dense = stacker.fit_weights(members, fold_members)
        missing_value_weights = stacker.fit_missing_value_weights(members, fold_members, weights)

    baseline = np.array([scale.center]) if scale else stacker.baseline
    if scale and dense:
        dense = _in_target_units(dense, examples[order[dense.positions]], scale.unit)
    text_model = None
    predictions = None
    if examples.rows.bags:
        dense_fit = None
        if scale:
            dense_fit = scale.unit * stacker.in_sample_scores(members)[np.argsort(order)]
        text_model, predictions = _fit_texts(examples, order, dense, dense_fit, baseline, threads)
    elif dense:
        predictions = dense.with_scores(baseline + dense.scores)
        if stacker.validates_enough:
            predictions = predictions.unshuffled(order)
        predictions = predictions.without_models()
    if scale and predictions:
        predictions = predictions.with_responses(scale.loss.link(predictions.scores))
    ensemble = Ensemble(
        examples,
        stacker.features,
        baseline,
        tuple(member.with_examples(learned) for member in members),
        weights,
        missing_value_weights,
        text_model,
        predictions,
    )
    return ensemble, scale


def _in_target_units(record: OutOfFold[Any], validation: Examples, unit: float) -> OutOfFold[Any]:
    assert validation.target is not None
    spreads = None if record.spreads is None else unit * record.spreads
    return replace(record, target=validation.target, scores=unit * record.scores, spreads=spreads)


def _fit_texts(
    examples: Examples,
    order: np.ndarray,
    dense: OutOfFold[Any] | None,
    dense_fit: np.ndarray | None,
    baseline: np.ndarray,
    threads: int,
) -> tuple["TextModel", OutOfFold[Any] | None]:
    """`dense` is of the other columns, and its folds are positions in `examples[order]`."""
    from nearbayes.models.text.model import fit_text_model

    folds = []
    dense_scores = np.zeros((0, len(baseline)))
    if dense:
        ends = np.cumsum([len(fold.validation) for fold in dense.folds])
        used = dense.folds[: ends.searchsorted(TEXT_VALIDATION_ROWS) + 1]
        folds = [Fold(order[fold.training], order[fold.validation]) for fold in used]
        dense_scores = dense.scores[: ends[len(used) - 1]]
    text_model, predictions = fit_text_model(
        examples,
        folds,
        dense_scores,
        baseline,
        keeps_rows=True,
        threads=threads,
        dense_fit=dense_fit,
    )
    if predictions and dense and dense.spreads is not None:
        predictions = replace(predictions, spreads=dense.spreads[: len(predictions)])
    return text_model, predictions
