"""What a column of texts or vectors learns from, if the target is a number: the residuals.

They are the target less a share of what the number and category columns predict. That share and
the ridge penalties are chosen on the same validation rows that the sources are then blended on.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_on_threads
from nearbayes.data.examples import Examples
from nearbayes.data.target import NumericTarget
from nearbayes.models.blend import effective_weights
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.text.column import Residuals, ValueBins, learned_tokens
from nearbayes.models.text.distinct import DistinctTexts
from nearbayes.models.text.ridge import Features, RidgeChoice, RidgeFold, choose_ridge
from nearbayes.models.text.vectors import DistinctVectors, VectorRegression, on_grid
from nearbayes.models.text.words import TfIdf

_ENOUGH_VALIDATION_ROWS = 1500
_MIN_UNIT = 1e-12  # of the largest target. Errors below it are only rounding.


def error_unit(y: np.ndarray, errors: np.ndarray) -> float:
    """The root mean square of some errors in y, and never 0.

    In this unit a squared error is about a log likelihood, so the penalties for classes serve.
    """
    largest = np.abs(y).max() or 1.0
    relative = np.sqrt(np.square(errors / largest).mean())
    return float(largest * max(relative, _MIN_UNIT))


def choose_residuals(
    examples: Examples,
    dense_fit: np.ndarray,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    keeps_rows: bool,
    threads: int,
) -> list[Residuals]:
    """For each column. `dense_fit` has each row's dense score, and the target has no baseline."""
    sizes = np.cumsum([len(validation) for _, validation in folds])
    used = list(map(Fold._make, folds[: int(sizes.searchsorted(_ENOUGH_VALIDATION_ROWS)) + 1]))
    tuner = _RidgeTuner(examples, dense_fit, used, keeps_rows)
    return map_on_threads(tuner.residuals, range(len(examples.rows.bags)), threads, say("Tuning"))


class _RidgeTuner:
    def __init__(
        self, examples: Examples, dense_fit: np.ndarray, folds: list[Fold], keeps_rows: bool
    ) -> None:
        self._examples = examples
        self._dense_fit = dense_fit
        self._folds = folds
        self._keeps_rows = keeps_rows

    def residuals(self, position: int) -> Residuals:
        column = self._examples.rows.bags[position]
        words = RidgeChoice()
        vectors = RidgeChoice()
        if column.kind != "vector":
            words = choose_ridge([self._word_fold(position, fold) for fold in self._folds])
        if column.vectors is not None:
            vectors = choose_ridge([self._vector_fold(position, fold) for fold in self._folds])
        better = min(words, vectors, key=lambda choice: choice.loss)
        values = on_grid(self._examples.y - better.dense_weight * self._dense_fit)
        return Residuals(values, words.penalty, vectors.penalty)

    def _word_fold(self, position: int, fold: Fold) -> RidgeFold:
        column = self._examples.rows.bags[position]
        training = column[fold.training]
        value_bins = ValueBins.fit(training)
        tokens = learned_tokens(value_bins, training, self._keeps_rows)
        texts = [DistinctTexts.of(tokens, training.keys, rows) for rows in self._targets(fold)]
        tf_idf = TfIdf.fit(texts[0].tokens)
        validation = tf_idf.features(value_bins.tokens(column[fold.validation]))
        return self._ridge_fold(fold, texts, tf_idf.features(texts[0].tokens), validation)

    def _vector_fold(self, position: int, fold: Fold) -> RidgeFold:
        column = self._examples.rows.bags[position].vectors
        assert column is not None
        distinct = [DistinctVectors.of(column[fold.training], rows) for rows in self._targets(fold)]
        unfitted, features = VectorRegression.unfitted(distinct[0])
        tested = column[fold.validation]
        validation = unfitted.features(tested.to_array()) * ~tested.blank[:, None]
        return self._ridge_fold(fold, [part.counts for part in distinct], features, validation)

    def _targets(self, fold: Fold) -> list[Examples]:
        """The training rows with their target, and again with their dense scores as the target."""
        training = self._examples.without_bags[fold.training]
        return [training, replace(training, target=NumericTarget(self._dense_fit[fold.training]))]

    def _ridge_fold(
        self, fold: Fold, texts: list[DistinctTexts], features: Features, validation: Features
    ) -> RidgeFold:
        used = slice(features.shape[0])
        weights, means = zip(*(part.weights_and_means for part in texts), strict=True)
        tested = self._examples.without_bags[fold.validation]
        return RidgeFold(
            features,
            np.column_stack(means)[used],
            weights[0][used],
            validation,
            np.column_stack([tested.y, self._dense_fit[fold.validation]]),
            effective_weights(tested),
        )
