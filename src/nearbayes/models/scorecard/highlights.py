"""How strong the terms are among the training rows, and a sketch of the strongest interactions.

The tables alone cannot tell, since they also have cells that no row ever falls in.
"""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.state import State, checked_array, checked_counts
from nearbayes.data.examples import Examples
from nearbayes.data.sampling import bottom_k
from nearbayes.models.formula import LookupTable
from nearbayes.models.scorecard.bands import banded
from nearbayes.models.scorecard.card import Card
from nearbayes.models.scorecard.tables import restored_tables, tables_state

MOST_SKETCHES = 6
WEAKEST = 0.01  # log odds
BANDS = {2: (5, 5), 3: (3, 3, 3)}
RANKING_ROWS, SKETCH_ROWS, PROFILE_ROWS = 256, 2000, 12


@dataclass(frozen=True)
class Highlights:
    sketches: tuple[
        LookupTable, ...
    ]  # the term's mean in each cell of bands, or NaN if it has no rows
    strengths: np.ndarray

    @classmethod
    def of(cls, card: Card, examples: Examples, keys: np.ndarray) -> "Highlights":
        some = examples[bottom_k(keys, min(SKETCH_ROWS, 200_000 // examples.n_classes + 1))]
        bins = card.bins.of(some.rows).astype(np.intp)
        weights = np.ones(len(some)) if some.weights is None else some.weights
        joint = [columns for columns in card.terms if len(columns) > 1]
        few, their_weights = bins[:, :RANKING_ROWS], weights[:RANKING_ROWS]
        joint.sort(key=lambda columns: -strength(card.term(columns, few), their_weights))
        found = []
        for columns in joint[:MOST_SKETCHES]:
            evidence = card.term(columns, bins)
            if (size := strength(evidence, weights)) >= WEAKEST:
                found.append((size, _sketch(card, columns, bins, evidence, weights)))
        found = sorted(found, key=lambda pair: -pair[0])
        return cls(tuple(table for _, table in found), np.array([size for size, _ in found], float))

    def state(self) -> State:
        values = [np.zeros(0), *(sketch.values.ravel() for sketch in self.sketches)]
        own = {"values": np.concatenate(values), "strengths": self.strengths}
        return tables_state(self.sketches) | own

    @classmethod
    def restore(cls, state: State, card: Card) -> "Highlights":
        values = checked_array(state, "values", np.float64, None).reshape(-1, len(card.log_prior))
        sketches = restored_tables(state, values, card.bins.sizes)
        return cls(sketches, checked_counts(state, "strengths", len(sketches)))


def strength(evidence: np.ndarray, weights: np.ndarray) -> float:
    """How far it typically moves the log odds between two classes: their standard deviation."""
    spread = evidence - weights @ evidence / weights.sum()
    squares = weights @ np.square(spread).sum(axis=1) / weights.sum()
    return float(np.sqrt(2 * squares / max(evidence.shape[1] - 1, 1)))


def _sketch(
    card: Card,
    columns: tuple[int, ...],
    bins: np.ndarray,
    evidence: np.ndarray,
    weights: np.ndarray,
) -> LookupTable:
    groups = []
    for column, most in zip(columns, BANDS[len(columns)], strict=True):
        # A bin's profile is the term for a few rows, were that bin theirs.
        size, others = card.bins.sizes[column], bins[list(columns), :PROFILE_ROWS]
        trial = dict(zip(columns, others, strict=True)) | {column: np.arange(size)[:, None]}
        profiles = card.term(columns, trial)
        groups.append(banded(profiles, card.bin_shares[column], column < len(card.bins.cuts), most))
    sums = np.zeros([int(own.max()) + 1 for own in groups] + [evidence.shape[1] + 1])
    sketch = LookupTable(columns, tuple(groups), sums)
    np.add.at(sketch.lines, sketch.line_numbers(bins), np.c_[evidence * weights[:, None], weights])
    with np.errstate(invalid="ignore"):
        return sketch._replace(values=sums[..., :-1] / sums[..., -1:])
