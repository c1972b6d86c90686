"""A soft vote among the training texts of highest cosine similarity."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.fields import Between, Known, Shared
from nearbayes.core.runner import Result
from nearbayes.core.state import State, require
from nearbayes.data.examples import Examples
from nearbayes.data.target import NumericTarget
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.text.distinct import DistinctTexts
from nearbayes.text.costs import CosineCosts
from nearbayes.text.index import Matches, SparseIndex
from nearbayes.text.matrix import TokenMatrix, with_values
from nearbayes.text.vocabulary import Vocabulary

MAX_LISTED = 5  # in an explanation
_MAX_DISTANCE = 1 - 1e-12  # A text that shares no token with the query does not vote.
_POSITIVE = Between(1e-300, 1e9)


def saved_training_rows(known: Known) -> Examples:
    """With the target that this column learned from."""
    require((known.residuals is None) != known.examples.is_regression, "its residuals are broken")
    if known.residuals is None:
        return known.examples
    require(len(known.residuals) == len(known.examples), "its residuals have the wrong length")
    return replace(known.examples, target=NumericTarget(known.residuals))


def _texts_of_saved_rows(known: Known) -> DistinctTexts:
    column = known.examples.rows.bags[known.position]
    return DistinctTexts.of(
        known.value_bins.tokens(column), column.keys, saved_training_rows(known)
    )


@dataclass(frozen=True, eq=False)
class SimilarTexts:
    """Each of the nearest texts, ties included, votes with (cosine / highest cosine) ** power."""

    texts: Annotated[DistinctTexts, Shared(_texts_of_saved_rows)]
    y: Annotated[np.ndarray, Shared(lambda known: known.examples.y)]  # by training row
    # More texts would slow every prediction, and naive Bayes then needs no help.
    max_texts: Annotated[int, _POSITIVE] = 20_000
    n_neighbors: Annotated[int, _POSITIVE] = 30
    power: Annotated[float, _POSITIVE] = 3.0
    prior_votes: Annotated[float, _POSITIVE] = 0.3

    def scores(self, tokens: TokenMatrix, threads: int) -> np.ndarray:
        """(rows, outputs)"""

        def score(cosines: csr_array, votes: csr_array) -> np.ndarray:
            return self.texts.vote_scores(votes, self.prior_votes)

        return np.concatenate(self._search(tokens, score, threads))

    def similar_rows(self, tokens: TokenMatrix, threads: int) -> list[list[Neighbor]]:
        """For each query, its few nearest training rows by cosine distance."""

        def list_chunk(cosines: csr_array, votes: csr_array) -> list[list[Neighbor]]:
            queries = [slice(start, stop) for start, stop in pairwise(cosines.indptr)]
            return [
                list_neighbors(
                    self.texts,
                    self.y,
                    cosines.indices[query],
                    1 - cosines.data[query],
                    votes.data[query],
                )
                for query in queries
            ]

        chunks = self._search(tokens, list_chunk, threads)
        return [neighbors for chunk in chunks for neighbors in chunk]

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> SparseIndex:
        tokens = self.texts.tokens.select_rows(slice(self.max_texts))
        return SparseIndex([CosineCosts(Vocabulary.of_tokens(tokens), tokens, blank_cost=1)])

    def _search(
        self, tokens: TokenMatrix, summarize: Callable[[csr_array, csr_array], Result], threads: int
    ) -> list[Result]:
        """`summarize` gets each chunk's cosines and votes, both as (queries, texts)."""
        index = self._index

        def vote(matches: Matches) -> Result:
            indptr = matches.indptr
            n_queries = len(indptr) - 1
            cosines = csr_array((1 - matches.costs, matches.rows, indptr), (n_queries, len(index)))
            highest = np.zeros(n_queries)
            np.maximum.at(highest, matches.query_ids, cosines.data)
            votes = (cosines.data / highest[matches.query_ids]) ** self.power
            return summarize(cosines, with_values(cosines, votes))

        k = min(self.n_neighbors, len(index))
        return index.search([tokens], k, vote, threads, max_cost=_MAX_DISTANCE)


def list_neighbors(
    texts: DistinctTexts,
    y: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    votes: np.ndarray,
) -> list[Neighbor]:
    """From one query's matches among the texts. Rows that share a text and a target are one."""
    sums = texts.target_sums[matches].toarray() * votes[:, None]
    total = sums[:, 0].sum() if texts.is_regression else sums.sum()
    neighbors = []
    for match in np.argsort(distances, kind="stable")[:MAX_LISTED]:
        rows = np.flatnonzero(texts.text_of_row == matches[match])
        distance = float(distances[match])
        groups = np.unique(y[rows], return_index=True, return_counts=True)
        for target, first, count in zip(*(field.tolist() for field in groups), strict=True):
            vote = (
                sums[match, 0] * count / len(rows) if texts.is_regression else sums[match, target]
            )
            neighbors.append(
                Neighbor(int(rows[first]), count, target, distance, float(vote / total))
            )
    return neighbors[:MAX_LISTED]
