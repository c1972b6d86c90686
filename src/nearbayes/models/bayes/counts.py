"""Counts of words, or of anything else: the multinomial, complement and Bernoulli families.

In each, what a word adds to a class is a figure for the class, plus one that is 0 unless the class
has had the word. So the tables are as sparse as the counts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import State, require
from nearbayes.models.bayes.tables import ColumnTable, CountsTable
from nearbayes.text.columns import SparseColumn, column_keys, column_numbers
from nearbayes.text.matrix import TokenMatrix, find_keys, with_values
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.vocabulary import Vocabulary

_LEAST_ALPHA = 1e-10  # At 0, one unmet word in each class would rule them all out.

Cells = TokenColumn | np.ndarray


class _Logs(NamedTuple):
    own: csr_array  # (words, classes)
    any_word: np.ndarray  # by class, like the next
    no_word: np.ndarray  # what a row with no word at all has


@dataclass(frozen=True, eq=False)
class Counts:
    """Of one text column or sparse matrix, or of some number columns, in which a blank is 0."""

    family: str
    alpha: float
    lexicon: Vocabulary
    width: int  # of a matrix: all its columns are words, even those that training never filled
    dense: bool  # whether these are number columns

    @classmethod
    def of(
        cls,
        cells: Cells,
        labels: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        family: str,
        alpha: float,
    ) -> "Counts":
        bag = _as_bag(cells)
        if family != "bernoulli" and isinstance(bag, SparseColumn) and (bag.matrix.data < 0).any():
            raise InputError(
                say(
                    "Negative values in data: the {family} family takes counts. Choose bernoulli, "
                    "or give dense number columns to gaussian (--family).",
                    family=family,
                )
            )
        lexicon, width = Vocabulary.of(bag, labels, weights, n_classes), getattr(bag, "width", 0)
        return cls(family, max(alpha, _LEAST_ALPHA), lexicon, width, isinstance(cells, np.ndarray))

    def merged(self, other: "Counts") -> "Counts":
        return replace(self, lexicon=self.lexicon.merged(other.lexicon))

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Counts":
        return replace(self, lexicon=self.lexicon.recoded(class_map, n_classes))

    def without(self, bag: TokenColumn, labels: np.ndarray, weights: np.ndarray) -> "Counts":
        """As if it had not learned these rows."""
        own, n_classes = self.lexicon, len(self.lexicon.filled)
        less = own.merged(Vocabulary.of(bag, labels, -weights, n_classes))
        totals, filled = less.totals.maximum(0), less.filled.clip(0)
        holders = less.document_frequency.maximum(0)
        holders.data = np.minimum(holders.data, filled[holders.indices])
        kept = np.flatnonzero(np.diff(totals.indptr))
        words = less.keys[kept], None if less.spellings is None else less.spellings[kept]
        return replace(self, lexicon=Vocabulary(*words, totals[kept], holders[kept], filled))

    def scores(self, cells: Cells, compiled: bool) -> np.ndarray:
        bag, logs = _as_bag(cells), self._logs
        tokens = self._counted(bag)
        known = tokens.among(self.lexicon.keys)
        words = known if self._of_text else tokens.matrix
        scores = (known @ logs.own).toarray() + np.outer(
            words @ np.ones(words.shape[1]), logs.any_word
        )
        return np.ascontiguousarray((scores + np.outer(~bag.blank, logs.no_word)).T)

    def terms(self, cells: Cells) -> np.ndarray:
        if not isinstance(cells, np.ndarray):
            return self.scores(cells, False).T[:, None]
        keys, counts = column_keys(np.arange(self.width) + 1), np.nan_to_num(cells)
        if self.family != "bernoulli":
            return counts[..., None] * self._lines(keys)
        return (counts > 0)[..., None] * self._lines(keys) + np.log1p(-self.chances(keys))

    def token_evidence(self, row: TokenColumn) -> tuple[np.ndarray, np.ndarray]:
        keys, counts = self.words_in(row)
        return keys, counts[:, None] * self._lines(keys)

    def words_in(self, row: TokenColumn) -> tuple[np.ndarray, np.ndarray]:
        """Those that count, and how often."""
        matrix, keys = self._counted(row)
        keys = keys[matrix.indices]
        known = (find_keys(self.lexicon.keys, keys) >= 0) | (not self._of_text)
        return keys[known], matrix.data[known].astype(float)

    def fractions(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each word's smoothed count by class, and what those are divided by."""
        lexicon, alpha = self.lexicon, self.alpha
        if self.family == "bernoulli":
            return self._looked_up(
                lexicon.document_frequency, keys
            ) + alpha, lexicon.filled + 2 * alpha
        counts, totals = self._looked_up(lexicon.totals, keys), lexicon.totals.sum(axis=0)
        if self.family == "complement":
            counts, totals = counts.sum(axis=1, keepdims=True) - counts, totals.sum() - totals
        return counts + alpha, totals + alpha * self.n_words

    def chances(self, keys: np.ndarray) -> np.ndarray:
        return np.divide(*self.fractions(keys))

    @cached_property
    def n_words(self) -> int:
        keys = self.lexicon.keys
        if self._of_text or not len(keys):
            return max(len(keys), self.width, 1)
        first, last = column_numbers(keys[[0, -1]]).tolist()
        return max(self.width, last + (first == 0))

    def tables(self) -> list[ColumnTable]:
        if not self.dense:
            return [CountsTable(True, self.family, None)]
        chances = self.chances(column_keys(np.arange(self.width) + 1))
        return [CountsTable(True, self.family, own) for own in chances]

    def state(self) -> State:
        return self.lexicon.state() | {"width": self.width}

    @classmethod
    def restore(
        cls, state: State, n_classes: int, family: str, alpha: float, columns: int
    ) -> "Counts":
        """`columns` counts the number columns, and is 0 for a bag."""
        lexicon, width = Vocabulary.restore(state, n_classes), columns or int(state["width"])
        require((lexicon.document_frequency.data >= 0).all(), "its counts are out of range")
        return cls(family, max(alpha, _LEAST_ALPHA), lexicon, width, columns > 0)

    @cached_property
    def _logs(self) -> _Logs:
        alpha, divisors = self.alpha, self.fractions(self.lexicon.keys[:0])[1]
        if self.family == "bernoulli":  # A word's odds, on top of every word's being absent.
            holders, room = self.lexicon.document_frequency, self.lexicon.filled + alpha
            lacking = (self.lexicon.filled[holders.indices] - holders.data).clip(0) + alpha
            absent = np.log(lacking / room[holders.indices])
            no_word = self.n_words * np.log(room / divisors) + np.bincount(
                holders.indices, absent, len(room)
            )
            own = with_values(holders, np.log1p(holders.data / alpha) - absent)
            return _Logs(own, np.log(alpha / room), no_word)
        totals = self.lexicon.totals
        if self.family == "multinomial":
            return _Logs(
                with_values(totals, np.log1p(totals.data / alpha)),
                np.log(alpha / divisors),
                0 * divisors,
            )
        # Less a term for each word that all the classes share.
        everywhere = totals.sum(axis=1).repeat(np.diff(totals.indptr))
        own = with_values(totals, np.log((everywhere + alpha) / (everywhere - totals.data + alpha)))
        return _Logs(own, np.log(divisors / divisors.max()), 0 * divisors)

    @property
    def _of_text(self) -> bool:
        return self.lexicon.spellings is not None

    def _lines(self, keys: np.ndarray) -> np.ndarray:
        return self._looked_up(self._logs.own, keys) + self._logs.any_word

    def _looked_up(self, table: csr_array, keys: np.ndarray) -> np.ndarray:
        places, lines = find_keys(self.lexicon.keys, keys), np.zeros((len(keys), table.shape[1]))
        lines[places >= 0] = table[places[places >= 0]].toarray()
        return lines

    def _counted(self, bag: TokenColumn) -> TokenMatrix:
        matrix, keys = bag.tokens
        counts = matrix.data > 0 if self.family == "bernoulli" else matrix.data
        if not self._of_text:  # A libsvm file may go on past the last column learned.
            last = self.width or column_numbers(self.lexicon.keys).max(initial=0)
            counts = counts * (column_numbers(keys) <= last)[matrix.indices]
        return TokenMatrix(with_values(matrix, counts.astype(float)), keys)


def _as_bag(cells: Cells) -> TokenColumn:
    return SparseColumn.of(np.nan_to_num(cells)) if isinstance(cells, np.ndarray) else cells
