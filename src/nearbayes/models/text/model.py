"""The text and vector columns of a table, blended with a model of its numbers and categories.

    scores = baseline + dense weight x dense scores + the sum of source weight x source scores

Where the texts repeat what the dense columns say, the dense weight is below 1. It is 1 for a row
with no text. For a numeric target, the sources' scores are in a `unit` of the target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from nearbayes.core.blas import one_blas_thread
from nearbayes.core.fields import Between, Length
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import NumericTarget
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.explanation.words import VECTOR_KEY, TokenContributions
from nearbayes.models.out_of_fold import Fold, OutOfFold, fit_folds, score_folds
from nearbayes.models.text.blending import TextWeights, default_weights, fit_text_weights
from nearbayes.models.text.column import (
    BOILERPLATE,
    N_SOURCES,
    REPEATS,
    SIMILAR,
    SIMILAR_VECTORS,
    SOURCE_NAMES,
    VECTORS,
    WORDS,
    Residuals,
    TextColumnModel,
)
from nearbayes.models.text.residuals import choose_residuals, error_unit
from nearbayes.models.text.vectors import on_grid

# The sources of the two members that auto shows for a column.
_DIRECT_SOURCES = [WORDS, BOILERPLATE, REPEATS, VECTORS]
_NEIGHBOR_SOURCES = [SIMILAR, SIMILAR_VECTORS]


@dataclass(frozen=True, eq=False)
class TextModel:
    """To decode one that keeps its rows, the training `examples` must be known."""

    columns: Annotated[tuple[TextColumnModel, ...], Length("n_texts")]
    weights: TextWeights
    unit: Annotated[float, Between(5e-324, np.inf)] = 1.0

    def contributions(self, rows: Rows, threads: int) -> np.ndarray:
        """(columns, sources, rows, outputs), with the weights applied."""
        parts = zip(self.columns, rows.bags, self.weights.sources * self.unit, strict=True)
        return np.array(
            [model.contributions(column, weights, threads) for model, column, weights in parts]
        )

    @property
    def member_weights(self) -> np.ndarray:
        """Auto shows a column as two members: its words and vectors, and then similar rows."""
        sources = self.weights.sources
        main = sources[:, WORDS] + sources[:, VECTORS]
        direct = np.where(main, main, sources[:, _DIRECT_SOURCES].sum(axis=1))
        return np.column_stack([direct, sources[:, _NEIGHBOR_SOURCES].sum(axis=1)]).ravel()

    def as_members(self, rows: Rows, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Unweighted scores as (rows, members, outputs), and weights as (rows, members).

        A member has no weight in a row for which it has no scores.
        """
        members = []
        for sources in self.contributions(rows, threads):
            members.append(sources[_DIRECT_SOURCES].sum(axis=0))
            members.append(sources[_NEIGHBOR_SOURCES].sum(axis=0))
        contributions = np.stack(members, axis=1)
        weights = self.member_weights
        scores = contributions / np.where(weights, weights, 1)[:, None]
        return scores, weights * contributions.any(axis=2)

    def token_contributions(self, row: Rows, position: int) -> TokenContributions:
        model = self.columns[position]
        column = row.bags[position]
        weights = self.weights.sources[position] * self.unit
        keys, contributions = model.token_contributions(column)
        contributions = contributions * weights[WORDS]
        if not model.vectors or column.vectors is None:
            return keys, contributions
        of_vector = model.vectors.regression.scores(column.vectors) * weights[VECTORS]
        return np.append(keys, VECTOR_KEY), np.vstack([contributions, of_vector])

    def similar_rows(self, rows: Rows, threads: int) -> list[list[Neighbor]]:
        """Each row's nearest training rows, by the heaviest column in which it has any."""
        neighbors: list[list[Neighbor]] = [[] for _ in range(len(rows))]
        for position in np.argsort(-self.weights.sources.sum(axis=1).round(6), kind="stable"):
            if not self.weights.sources[position].any():
                continue
            by_row = self.columns[position].similar_rows(rows.bags[position], threads)
            for row, candidates in enumerate(by_row):
                neighbors[row] = neighbors[row] or candidates
        return neighbors

    def facts(self, position: int) -> State:
        """Of one column, for `describe`."""
        n_sources = N_SOURCES if self.columns[position].vectors else VECTORS
        weights = self.weights.sources[position, :n_sources].tolist()
        return {
            "tokens": len(self.columns[position].words.keys),
            "weights": dict(zip(SOURCE_NAMES[:n_sources], weights, strict=True)),
            "others_say": self.weights.dense_weight,
        }


def fit_text_model(
    examples: Examples,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    dense_scores: np.ndarray,
    baseline: np.ndarray,
    keeps_rows: bool,
    threads: int,
    dense_fit: np.ndarray | None = None,
) -> tuple[TextModel, OutOfFold[Any] | None]:
    """The model, and the out-of-fold predictions of the whole blend.

    `folds` has training and validation positions. `dense_scores` has the out-of-fold scores of each
    fold's validation rows in turn, without the baseline. With no folds, the weights are defaults.

    For a numeric target, `dense_fit` has such scores for all the rows, which may be in sample. The
    texts then learn from the residuals.
    """
    for column in examples.rows.bags:
        _ = column.keys  # This tokenizes it once, before each thread would.
    with one_blas_thread():
        if not examples.is_regression:
            columns, by_source = _fit_sources(examples, folds, keeps_rows, threads)
            return _blended(columns, by_source, examples, dense_scores, baseline)

        positions = np.concatenate([np.arange(0), *(validation for _, validation in folds)])
        y = examples.y - baseline
        unit = error_unit(examples.y, y[positions] - dense_scores[:, 0] if len(positions) else y)
        standardized = replace(examples, target=NumericTarget(on_grid(y / unit)))
        dense_scores = on_grid(dense_scores / unit)
        by_row = np.zeros(len(y)) if dense_fit is None else on_grid(dense_fit[:, 0] / unit)
        by_row[positions] = dense_scores[:, 0]
        residuals = choose_residuals(standardized, by_row, folds, keeps_rows, threads)
        columns, by_source = _fit_sources(examples, folds, keeps_rows, threads, residuals)
        model, record = _blended(
            columns, by_source, standardized, dense_scores, np.zeros(1), residuals
        )
    if record is not None:
        record = record.with_scores(baseline + unit * record.scores)
    return replace(model, unit=unit), record


def _fit_sources(
    examples: Examples,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    keeps_rows: bool,
    threads: int,
    residuals: Sequence[Residuals] = (),
) -> tuple[tuple[TextColumnModel, ...], OutOfFold[Any] | None]:
    """The columns' models, and their out-of-fold scores as (rows, columns, sources, outputs)."""
    n_columns = len(examples.rows.bags)
    unit_weights = np.ones((n_columns, N_SOURCES))
    unit_weights[:, REPEATS] = 0  # No fold splits a text's copies.

    def fit_columns(training: Examples, rows: np.ndarray) -> tuple[TextColumnModel, ...]:
        return tuple(
            TextColumnModel.fit(
                training, column, keeps_rows, residuals[column].of_rows(rows) if residuals else None
            )
            for column in range(n_columns)
        )

    def fit(fold: Fold) -> Any:
        """The final columns, or a fold's scores, as its model would be too large to keep."""
        if not len(fold.validation):
            return fit_columns(examples, fold.training)
        columns = fit_columns(examples[fold.training], fold.training)
        model = TextModel(columns, TextWeights(unit_weights))
        return np.moveaxis(model.contributions(examples.rows[fold.validation], 1), 2, 0)

    columns, *fold_scores = fit_folds([Fold.of_all_rows(len(examples)), *folds], fit, threads)
    return columns, score_folds(examples, folds, fold_scores, lambda scores, fold: scores)


def _blended(
    columns: tuple[TextColumnModel, ...],
    by_source: OutOfFold[Any] | None,
    examples: Examples,
    dense_scores: np.ndarray,
    baseline: np.ndarray,
    residuals: Sequence[Residuals] = (),
) -> tuple[TextModel, OutOfFold[Any] | None]:
    if by_source is None:
        return TextModel(columns, TextWeights(default_weights(examples.rows))), None
    text_scores = np.ascontiguousarray(np.moveaxis(by_source.scores, 0, 2))
    validation = examples[by_source.positions]
    repeat_scores = []
    for position, (model, column) in enumerate(zip(columns, validation.rows.bags, strict=True)):
        left_out = validation
        if residuals:
            target = NumericTarget(residuals[position].values[by_source.positions])
            left_out = replace(validation, target=target)
        repeat_scores.append(model.repeats.scores(column.keys, left_out))
    weights, scores = fit_text_weights(
        validation, text_scores, np.array(repeat_scores), dense_scores, baseline
    )
    return TextModel(columns, weights), by_source.with_scores(scores).without_models()
