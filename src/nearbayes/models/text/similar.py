"""A soft vote among the training texts of highest cosine similarity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.fields import Between, Known, Shared
from nearbayes.core.runner import Result
from nearbayes.core.state import State
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.text.distinct import DistinctTexts, centered
from nearbayes.text.costs import CosineCosts
from nearbayes.text.index import Matches, SparseIndex
from nearbayes.text.matrix import TokenMatrix, with_values
from nearbayes.text.vocabulary import Vocabulary

MAX_LISTED = 5  # in an explanation
_MAX_DISTANCE = 1 - 1e-12  # A text that shares no token with the query does not vote.
_POSITIVE = Between(1e-300, 1e9)


def _texts_of_saved_rows(known: Known) -> DistinctTexts:
    column = known.examples.rows.bags[known.position]
    return DistinctTexts.of(known.value_bins.tokens(column), column.keys, known.examples)


@dataclass(frozen=True, eq=False)
class SimilarTexts:
    """Each of the nearest texts, ties included, votes with (cosine / highest cosine) ** power.

    A class scores log(1 + its votes / its share of the prior votes).
    """

    texts: Annotated[DistinctTexts, Shared(_texts_of_saved_rows)]
    labels: Annotated[np.ndarray, Shared(lambda known: known.examples.labels)]  # by training row
    # More texts would slow every prediction, and naive Bayes then needs no help.
    max_texts: Annotated[int, _POSITIVE] = 20_000
    n_neighbors: Annotated[int, _POSITIVE] = 30
    power: Annotated[float, _POSITIVE] = 3.0
    prior_votes: Annotated[float, _POSITIVE] = 0.3

    def scores(self, tokens: TokenMatrix, threads: int) -> np.ndarray:
        """(rows, classes)"""
        pseudocounts = self.prior_votes * self.texts.prior
        label_weights = self.texts.label_weights[: self.max_texts]

        def score(cosines: csr_array, votes: csr_array) -> np.ndarray:
            return centered(np.log1p((votes @ label_weights).toarray() / pseudocounts))

        return np.concatenate(self._search(tokens, score, threads))

    def similar_rows(self, tokens: TokenMatrix, threads: int) -> list[list[Neighbor]]:
        """For each query, its few nearest training rows by cosine distance."""

        def list_chunk(cosines: csr_array, votes: csr_array) -> list[list[Neighbor]]:
            queries = [slice(start, stop) for start, stop in pairwise(cosines.indptr)]
            return [
                list_neighbors(
                    self.texts,
                    self.labels,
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
    labels: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    votes: np.ndarray,
) -> list[Neighbor]:
    """From one query's matches among the texts. Rows that share a text and a label are one."""
    class_votes = texts.label_weights[matches].toarray() * votes[:, None]
    neighbors = []
    for match in np.argsort(distances, kind="stable")[:MAX_LISTED]:
        rows = np.flatnonzero(texts.text_of_row == matches[match])
        distance = float(distances[match])
        groups = np.unique(labels[rows], return_index=True, return_counts=True)
        for label, first, count in zip(*groups, strict=True):
            vote = float(class_votes[match, label] / class_votes.sum())
            neighbors.append(Neighbor(int(rows[first]), int(count), int(label), distance, vote))
    return neighbors[:MAX_LISTED]
