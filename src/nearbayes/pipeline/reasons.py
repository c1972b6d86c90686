"""Reason codes: for each row, the columns that count most, in order.

A column's effect is its contribution to the log odds of one class against the likeliest other, as
`explain` shows it. That class is the positive one if there is one, and otherwise the predicted one.
For a numeric target, the effect is the size of the contribution, up or down. The exports repeat
these steps, with the same tolerance for ties.
"""

from numbers import Integral
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.formula import LOG_ZERO
from nearbayes.models.losses import SCORE_TIE

if TYPE_CHECKING:
    from nearbayes.pipeline.fitted import FittedModel

NO_REASON = -1
# Effects this close are tied, in log odds or as a share of the row's largest amount. Adding a few
# hundred terms in another order moves a sum by about 1e-14, and a scorecard's step is over 1e-4.
EFFECT_TIE = 1e-9
MIN_RIVAL_PROBABILITY = 1e-100  # Less likely classes tie, since a query may round them to 0.
_CHUNK_CELLS = 2**20


@runtime_checkable
class _AdditiveModel(Protocol):
    def column_contributions(self, rows: Rows, threads: int) -> np.ndarray:
        """(rows, columns, outputs): what each of `encoded_columns` adds to the raw scores."""


def checked_count(fitted: "FittedModel", count: object) -> int:
    """The number of reasons that the user asked for, if this model can give them."""
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise InputError(
            say("--reasons (reasons=) is {count!r}. Give a whole number from 1 up.", count=count)
        )
    if not isinstance(fitted.model, _AdditiveModel):
        raise InputError(
            say(
                "The {name} model gives no reason codes (--reasons), because its answer is not a "
                "sum over columns. Fit one with --model scorecard, or use explain to see the "
                "nearest rows.",
                name=fitted.model.settings.name,
            )
        )
    n_columns = len(fitted.schema.columns)
    if int(count) > n_columns:
        raise InputError(
            say(
                "--reasons (reasons=) is {count}, but the model reads only {columns:,} columns.",
                count=count,
                columns=n_columns,
            )
        )
    return int(count)


def reason_headers(count: int) -> list[str]:
    return [f"reason_{rank}" for rank in range(1, count + 1)]


def tie_order(schema: Schema) -> list[int]:
    """The positions of `encoded_columns` by name, so that the table's order settles no tie."""
    names = [column.name for column in schema.encoded_columns]
    return sorted(range(len(names)), key=names.__getitem__)


def reason_codes(
    fitted: "FittedModel", rows: Rows, responses: np.ndarray, count: int, threads: int
) -> np.ndarray:
    """(rows, count) positions in `encoded_columns`, and `NO_REASON` once no column is in favour."""
    order = np.array(tie_order(fitted.schema))
    codes = np.empty((len(rows), count), np.intp)
    chunk_size = max(64, _CHUNK_CELLS // (len(order) * responses.shape[1]))
    for start in range(0, len(rows), chunk_size):
        chunk = slice(start, start + chunk_size)
        effects, tolerance = _effects(fitted, rows[chunk], responses[chunk], threads)
        codes[chunk] = np.r_[order, NO_REASON][_largest(effects[:, order], tolerance, count)]
    return codes


def _effects(
    fitted: "FittedModel", rows: Rows, responses: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns), and each row's tolerance for ties."""
    assert isinstance(fitted.model, _AdditiveModel)
    contributions = fitted.model.column_contributions(rows, threads)
    if fitted.schema.is_regression:
        sizes = np.abs(contributions[:, :, 0])
        return sizes, EFFECT_TIE * sizes.max(axis=1)
    positive = fitted.positive
    focus = fitted.decide(responses) if positive is None else np.full(len(rows), positive)
    rival = _likeliest_other(responses, focus, fitted.model.precedence)
    contributions = contributions.clip(LOG_ZERO)
    positions = np.arange(len(rows))
    effects = contributions[positions, :, focus] - contributions[positions, :, rival]
    return effects, np.full(len(rows), EFFECT_TIE)


def _likeliest_other(
    probabilities: np.ndarray, focus: np.ndarray, precedence: np.ndarray
) -> np.ndarray:
    others = probabilities.clip(MIN_RIVAL_PROBABILITY)
    others[np.arange(len(others)), focus] = -1
    others = others[:, precedence]
    is_best = others >= others.max(axis=1, keepdims=True) * (1 - SCORE_TIE)
    return precedence[is_best.argmax(axis=1)]


def _largest(effects: np.ndarray, tolerance: np.ndarray, count: int) -> np.ndarray:
    """Selection: each round takes the first column within the tolerance of the largest left."""
    positions = np.arange(len(effects))
    chosen = np.empty((len(effects), count), np.intp)
    for rank in range(count):
        largest = effects.max(axis=1)
        first = (effects >= (largest - tolerance)[:, None]).argmax(axis=1)
        chosen[:, rank] = np.where(largest > tolerance, first, NO_REASON)
        effects[positions, first] = 0
    return chosen
