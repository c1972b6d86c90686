"""How far to trust each source of a text's evidence, judged on held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.blend import effective_weights, fit_blend_weights
from nearbayes.models.losses import log_softmax
from nearbayes.models.words.column import REPEATS, TextColumn

USUAL_WEIGHTS = (0.8, 0.0, 0.0, 0.0)  # by source
PULL = 3.0
LEAST_GAIN = 3.0  # in log likelihood, on the held-out rows; noise seldom gains as much
_SLIGHT = 0.1  # A column that spreads the scores this little beside another has hardly a say.


class Weights(NamedTuple):
    sources: np.ndarray  # (columns, sources)
    others_say: float = 1.0
    telling: tuple[int, ...] = ()  # the columns whose being filled takes from the others' say

    def says(self, rows: Rows) -> np.ndarray:
        """What each row's other evidence is multiplied by."""
        return np.where(_filled(rows, self.telling), self.others_say, 1)


def weighed(
    columns: Sequence[TextColumn],
    tested: Examples,
    evidence: np.ndarray,
    others: np.ndarray,
    log_prior: np.ndarray,
) -> tuple[Weights, np.ndarray]:
    """And the rows' probabilities. `evidence` is (columns, sources, rows, classes)."""
    labels, worth = tested.labels, effective_weights(tested)

    def fitted(sources: np.ndarray, base: np.ndarray, usual: np.ndarray | float) -> _Fit:
        weights = fit_blend_weights(sources, labels, base, usual, PULL, worth).round(6)
        return _Fit(weights, log_softmax(base + np.tensordot(weights, sources, 1)))

    def gain(new: _Fit, old: _Fit) -> float:
        return worth @ (new.logs - old.logs)[np.arange(len(labels)), labels]

    shared = others * _filled(tested.rows, range(len(columns)))[:, None]
    sources = np.concatenate([shared[None], evidence.reshape(-1, *others.shape)])
    base, usual = log_prior + others - shared, np.append(1, USUAL_WEIGHTS * len(columns))
    best = fitted(sources, base, usual)
    if tested.rows.n_dense and gain(best, fitted(sources[:1], base, 1)) < LEAST_GAIN:
        best = _Fit(np.eye(len(sources))[0], log_softmax(log_prior + others))
    weights = best.weights[1:].reshape(len(columns), -1)
    spreads = np.einsum("cs,csrk->crk", weights, evidence).std(axis=(1, 2))
    telling = np.flatnonzero(spreads > _SLIGHT * spreads.max()).tolist()

    # Last, since a copy's label would leave the other sources nothing to prove themselves on.
    each = zip(columns, tested.rows.bags, strict=True)
    copies = np.array([column.repeats.evidence(bag.keys, tested) for column, bag in each])
    with_copies = fitted(copies, best.logs, 0)
    weights[:, REPEATS] = with_copies.weights * (gain(with_copies, best) >= LEAST_GAIN)
    return Weights(weights, float(best.weights[0]), tuple(telling)), np.exp(best.logs)


class _Fit(NamedTuple):
    weights: np.ndarray
    logs: np.ndarray  # of the rows' probabilities


def _filled(rows: Rows, columns: Sequence[int]) -> np.ndarray:
    return np.any([np.zeros(len(rows), bool), *(~rows.bags[at].blank for at in columns)], axis=0)
