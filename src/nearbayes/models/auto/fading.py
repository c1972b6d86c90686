"""How far to trust each member when a row has blanks that training did not prepare it for.

A member that must do without a column is seldom as sure as it should be, or no surer. So held-out
rows are blanked at random, and weights are fitted for each amount of loss.
"""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.hashing import hash_integers
from nearbayes.core.state import State, checked_array, require
from nearbayes.data.examples import Examples
from nearbayes.models.blend import effective_weights, fit_blend_weights

_LOSSES = (0.15, 0.4, 0.7, 0.88, 0.97)
_PULL = 10.0


@dataclass(frozen=True)
class Fading:
    importance: np.ndarray  # by column; the sum is 1
    losses: np.ndarray  # rising, between 0 and 1: shares of the importance that is unknown
    weights: np.ndarray  # (losses, members)

    @classmethod
    def unfitted(cls, importance: np.ndarray, weights: np.ndarray) -> "Fading":
        losses = np.array(_LOSSES)
        return cls(importance / (importance.sum() or 1), losses, np.outer(1 - losses, weights))

    def fitted(
        self,
        unknown: np.ndarray,
        evidence: np.ndarray,
        tested: Examples,
        log_prior: np.ndarray,
        whole: np.ndarray,
    ) -> "Fading":
        """`evidence` is (members, rows, classes), for held-out rows with these cells `unknown`."""
        fixed, *mixtures = self._mixtures(unknown)[..., None]
        sources = np.concatenate([mixture * evidence for mixture in mixtures])
        offset = log_prior + fixed * np.tensordot(whole, evidence, 1)
        weights = fit_blend_weights(
            sources, tested.labels, offset, self.weights.ravel(), _PULL, effective_weights(tested)
        )
        return Fading(self.importance, self.losses, weights.reshape(self.weights.shape))

    def weights_for(self, unknown: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """(rows, members): from the weights of a `whole` row, down to 0 where all is unknown."""
        return (self._mixtures(unknown)[..., None] * np.vstack([whole, self.weights])[:, None]).sum(
            0
        )

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, n_columns: int, n_members: int) -> "Fading":
        losses = checked_array(state, "losses", np.float64, None)
        importance = checked_array(state, "importance", np.float64, n_columns)
        weights = checked_array(state, "weights", np.float64, len(losses), n_members)
        figures = np.r_[losses, importance, weights.ravel()]
        require(((figures >= 0) & (figures < 1e9)).all(), "a weight is out of range")
        return cls(importance, losses, weights)

    def _mixtures(self, unknown: np.ndarray) -> np.ndarray:
        """How much a row takes of the weights for no loss, then of those for each of `losses`."""
        lost, places = (unknown * self.importance).sum(axis=1).round(9), [0, *self.losses, 1]
        return np.array([np.interp(lost, places, peak) for peak in np.eye(len(places))[:-1]])


def drawn_blanks(keys: np.ndarray, column_keys: np.ndarray) -> np.ndarray:
    """(rows, columns). Each row loses its own share of the cells, most often few or nearly all."""
    shares = np.square(np.sin(hash_integers(~keys) / 2.0**64 * np.pi * 0.45))
    return hash_integers(keys[:, None] + column_keys) / 2.0**64 < shares[:, None]
