"""The weight of each source of a text's scores, fitted on out-of-fold predictions (stacking)."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core.fields import Array, Between
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.blend import effective_weights, fit_blend_weights
from nearbayes.models.losses import LOG_LOSS, SQUARED_ERROR, log_softmax
from nearbayes.models.text.column import N_SOURCES, REPEATS

# By source, for a column that has words, vectors, or both.
WORD_WEIGHTS = (0.8, 0.0, 0.0, 0.0, 0.0, 0.0)
VECTOR_WEIGHTS = (0.0, 0.0, 0.0, 0.0, 1.0, 0.0)
ENCODED_TEXT_WEIGHTS = (0.4, 0.0, 0.0, 0.0, 1.0, 0.0)
L2_REGULARIZATION = 3.0  # towards the defaults
MIN_GAIN = 3.0  # in the log likelihood of the validation rows; noise seldom gains as much
# A column is not informative if the spread of its scores is below this share of another's.
_MIN_RELATIVE_SPREAD = 0.1


class TextWeights(NamedTuple):
    sources: Annotated[np.ndarray, Array(float, "n_texts", N_SOURCES, low=0)]
    # That of the number and category columns, in a row with a text in an informative column.
    dense_weight: Annotated[float, Between(0, 1e9)] = 1.0
    informative_columns: tuple[Annotated[int, Between(0, lambda k: k.n_texts - 1)], ...] = ()

    def dense_weights(self, rows: Rows) -> np.ndarray:
        """For each row, what the contributions of its other columns are multiplied by."""
        return np.where(_has_text(rows, self.informative_columns), self.dense_weight, 1)


class _Blend(NamedTuple):
    weights: np.ndarray
    scores: np.ndarray  # For classes, they are the log probabilities.


def default_weights(rows: Rows) -> np.ndarray:
    """(columns, sources)"""
    weights = []
    for column in rows.bags:
        if column.kind == "vector":
            weights.append(VECTOR_WEIGHTS)
        else:
            weights.append(WORD_WEIGHTS if column.vectors is None else ENCODED_TEXT_WEIGHTS)
    return np.array(weights)


def fit_text_weights(
    validation: Examples,
    text_scores: np.ndarray,
    repeat_scores: np.ndarray,
    dense_scores: np.ndarray,
    baseline: np.ndarray,
) -> tuple[TextWeights, np.ndarray]:
    """The weights of least loss, and the validation rows' scores under them.

    `text_scores` is (columns, sources, rows, outputs), `repeat_scores` is (columns, rows, outputs)
    and `dense_scores` is (rows, outputs). All are out of fold. The returned scores leave the
    repeated texts out, as new rows may have none.
    """
    n_columns = len(text_scores)
    y = validation.y
    loss = SQUARED_ERROR if validation.is_regression else LOG_LOSS
    sample_weight = effective_weights(validation)

    def normalized(scores: np.ndarray) -> np.ndarray:
        return scores if validation.is_regression else log_softmax(scores)

    def blend(sources: np.ndarray, offset: np.ndarray, defaults: np.ndarray | float) -> _Blend:
        weights = fit_blend_weights(
            sources, y, offset, defaults, L2_REGULARIZATION, sample_weight, loss
        ).round(6)
        return _Blend(weights, normalized(offset + np.tensordot(weights, sources, 1)))

    def gain(new: _Blend, old: _Blend) -> float:
        return sample_weight @ (loss.loss(y, old.scores) - loss.loss(y, new.scores))

    # The first source is the dense scores of the rows with a text. Other rows keep theirs whole.
    reweighted = dense_scores * _has_text(validation.rows, range(n_columns))[:, None]
    offset = baseline + dense_scores - reweighted
    sources = np.concatenate([reweighted[None], text_scores.reshape(-1, *dense_scores.shape)])
    best = blend(sources, offset, np.append(1, default_weights(validation.rows)))
    if validation.rows.n_dense and gain(best, blend(sources[:1], offset, 1)) < MIN_GAIN:
        dense_alone = np.eye(len(sources))[0]
        best = _Blend(dense_alone, normalized(baseline + dense_scores))
    source_weights = best.weights[1:].reshape(n_columns, N_SOURCES)
    spreads = np.einsum("cs,csrk->crk", source_weights, text_scores).std(axis=(1, 2))
    informative = np.flatnonzero(spreads > _MIN_RELATIVE_SPREAD * spreads.max()).tolist()

    # Repeated texts come last, as a copy's target would leave the other sources nothing to explain.
    with_repeats = blend(repeat_scores, best.scores, 0)
    source_weights[:, REPEATS] = with_repeats.weights if gain(with_repeats, best) >= MIN_GAIN else 0
    text_weights = TextWeights(source_weights, float(best.weights[0]), tuple(informative))
    return text_weights, best.scores


def _has_text(rows: Rows, positions: Iterable[int]) -> np.ndarray:
    """Whether each row fills any of these token columns."""
    has_text = np.zeros(len(rows), bool)
    for position in positions:
        has_text |= ~rows.bags[position].blank
    return has_text
