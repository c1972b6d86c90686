"""Whole texts as evidence: a blank, or a text that very many rows have, such as "no comment".

Its words count once, like any repeated text's, and so would say too little about it.
"""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.state import State, checked_array, require
from nearbayes.data.duplicates import boilerplate_hashes
from nearbayes.data.examples import Examples
from nearbayes.models.blend import effective_weights
from nearbayes.models.words.weighted import PRIOR_ROWS
from nearbayes.text.bag import restored_keys
from nearbayes.text.ragged import places_among


@dataclass(frozen=True, eq=False)
class StockTexts:
    keys: np.ndarray  # sorted
    table: np.ndarray  # a line of evidence for each, then one for any other text

    @classmethod
    def fit(cls, keys: np.ndarray, examples: Examples) -> "StockTexts":
        own = boilerplate_hashes(keys)
        counts = np.zeros((len(own) + 1, examples.n_classes))
        np.add.at(counts, (places_among(own, keys), examples.labels), effective_weights(examples))
        prior = (counts.sum(axis=0) + 1e-9) / (counts.sum() + 1e-9 * examples.n_classes)
        table = np.log1p(counts / (PRIOR_ROWS * prior))
        return cls(own, (table - table.mean(axis=1, keepdims=True)).round(6) + 0.0)

    def evidence(self, keys: np.ndarray) -> np.ndarray:
        places = places_among(self.keys, keys)
        # A blank that training never had says nothing.
        return self.table[places] * ((places >= 0) | (keys != 0))[:, None]

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "StockTexts":
        keys = restored_keys(state)
        table = checked_array(state, "table", np.float64, len(keys) + 1, n_classes)
        require(np.isfinite(table).all(), "its evidence is not finite")
        return cls(keys, table)
