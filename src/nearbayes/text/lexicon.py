"""The words of a text column, counted by class. The counts merge."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_counts, require
from nearbayes.text.bag import (
    Bag,
    by_class,
    matrix_state,
    restored_keys,
    restored_matrix,
    with_values,
)
from nearbayes.text.sparse import column_names
from nearbayes.text.texts import restored_strings, strings_state
from nearbayes.text.tokens import is_word

MOST_WORDS = 5_000_000


@dataclass(frozen=True, eq=False)
class Lexicon:
    keys: np.ndarray  # sorted
    spellings: np.ndarray | None  # of each key, unless they stand for a sparse matrix's columns
    totals: csr_array  # (keys, classes): how often each comes
    holders: csr_array  # in how many rows
    filled: np.ndarray  # each class's rows that are not blank

    @classmethod
    def of(
        cls, bag: Bag, labels: np.ndarray, weights: np.ndarray | None, n_classes: int
    ) -> "Lexicon":
        tokens, classes = bag.tokens, by_class(labels, weights, n_classes).T.tocsr()
        matrix, keys = tokens.only(is_word(tokens.keys) & (tokens.holders > 0))
        spellings = np.array(bag.spellings(keys), object) if bag.kind == "text" else None
        present = with_values(matrix, (matrix.data > 0) * 1.0)
        totals, holders = ((classes @ each).T.tocsr() for each in (matrix, present))
        return cls(keys, spellings, totals, holders, classes @ ~bag.blank)

    def __post_init__(self) -> None:
        if len(self.keys) > MOST_WORDS:
            raise InputError(
                say(
                    "A column has more than the limit of {limit:,} different words. Remove the "
                    "codes and numbers from it, or leave it out with --ignore.",
                    limit=MOST_WORDS,
                )
            )

    def merged(self, other: "Lexicon") -> "Lexicon":
        keys = np.sort(np.append(self.keys, other.keys), kind="stable")
        keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
        mine, theirs = keys.searchsorted(self.keys), keys.searchsorted(other.keys)
        spellings = None
        if self.spellings is not None:
            spellings = np.empty(len(keys), object)
            spellings[theirs], spellings[mine] = other.spellings, self.spellings

        def added(one: csr_array, another: csr_array) -> csr_array:
            return _spread(one, mine, len(keys)) + _spread(another, theirs, len(keys))

        totals, holders = added(self.totals, other.totals), added(self.holders, other.holders)
        return Lexicon(keys, spellings, totals, holders, self.filled + other.filled)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Lexicon":
        moves = by_class(class_map, None, n_classes)
        counts = self.totals @ moves, self.holders @ moves, self.filled @ moves
        return Lexicon(self.keys, self.spellings, *counts)

    def without_single_words(self) -> "Lexicon":
        """Only the words of two rows or more. The counts must be unweighted."""
        kept = np.flatnonzero(self.holders.sum(axis=1) > 1)
        spellings = None if self.spellings is None else self.spellings[kept]
        counts = self.totals[kept], self.holders[kept], self.filled
        return Lexicon(self.keys[kept], spellings, *counts)

    def spelled(self, places: np.ndarray) -> list[str]:
        if self.spellings is None:
            return column_names(self.keys[places])
        return self.spellings[places].tolist()

    def state(self) -> State:
        return {
            "keys": self.keys,
            "spellings": None if self.spellings is None else strings_state(self.spellings.tolist()),
            "totals": matrix_state(self.totals),
            "holders": matrix_state(self.holders),
            "filled": self.filled,
        }

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Lexicon":
        keys = restored_keys(state)
        spellings = state["spellings"] and np.array(restored_strings(state["spellings"]), object)
        require(spellings is None or len(spellings) == len(keys), "a word is missing")
        totals, holders = (
            restored_matrix(state[name], len(keys), n_classes) for name in ("totals", "holders")
        )
        return cls(keys, spellings, totals, holders, checked_counts(state, "filled", n_classes))


def _spread(matrix: csr_array, places: np.ndarray, height: int) -> csr_array:
    """With its rows at these rising places among more."""
    sizes = np.zeros(height + 1, np.int64)
    sizes[places + 1] = np.diff(matrix.indptr)
    return csr_array((matrix.data, matrix.indices, sizes.cumsum()), (height, matrix.shape[1]))
