"""Fitting the two parts of a `ScorecardModel`: its tables, and then any text model beside them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.target import NumericTarget
from nearbayes.models.losses import loss_for
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.outliers import target_limits
from nearbayes.models.scorecard.card import Scorecard
from nearbayes.models.scorecard.constraints import Constraints
from nearbayes.models.scorecard.training import first_folds, fit_scorecard

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel


class FittedParts(NamedTuple):
    card: Scorecard
    text_model: "TextModel | None"
    predictions: OutOfFold[Any] | None  # of both together, with their folds


def fit_parts(
    examples: Examples, hashes: np.ndarray, constraints: Constraints, seed: int, threads: int
) -> FittedParts:
    """The examples must be in the order of their hashes."""
    target = examples.target
    assert target is not None
    if examples.is_regression:
        clipped = target.values.clip(*target_limits(examples, hashes, seed))
        examples = replace(examples, target=NumericTarget(clipped))
    has_texts = bool(examples.rows.bags)
    needs_folds = has_texts or not constraints.is_step_table
    card, dense = fit_scorecard(
        examples,
        hashes,
        loss_for(target),
        seed,
        None if needs_folds else [],
        constraints=constraints,
        threads=threads,
    )
    if has_texts:
        parts = _with_text_model(card, dense, examples, threads)
    else:
        parts = FittedParts(card, None, dense and dense.with_scores(card.baseline + dense.scores))
    # Every row's target helped to choose coarse bins, so folds that share them would flatter.
    if constraints.max_bins or not parts.predictions:
        return parts._replace(predictions=None)
    # An interval must allow for the outliers that the fit was spared.
    unclipped = target[parts.predictions.positions]
    return parts._replace(predictions=replace(parts.predictions, target=unclipped))


def _with_text_model(
    card: Scorecard, dense: OutOfFold[Any] | None, examples: Examples, threads: int
) -> FittedParts:
    from nearbayes.models.text.model import fit_text_model

    # The text model is no bag, so it needs only enough folds to tune on.
    folds = first_folds(dense.folds if dense else ())
    n_validation = sum(len(fold.validation) for fold in folds)
    dense_scores = dense.scores[:n_validation] if dense else np.zeros((0, len(card.baseline)))
    dense_fit = None
    if examples.is_regression:
        backend = card.choose_backend(len(examples))
        dense_fit = card.contributions(card.mapper.transform(examples.rows, backend), backend).T
    text_model, predictions = fit_text_model(
        examples,
        folds,
        dense_scores,
        card.baseline,
        keeps_rows=False,
        threads=threads,
        dense_fit=dense_fit,
    )
    return FittedParts(card, text_model, predictions and replace(predictions, folds=tuple(folds)))
