"""A soft vote among the texts of highest cosine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.runner import Result
from nearbayes.core.state import State, checked_number
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.words.lesson import Lesson
from nearbayes.text.bag import Tokens, with_values
from nearbayes.text.cosine import CosineDistances, Rarity
from nearbayes.text.pairs import in_chunks, lowest

SIMILAR_TEXTS = 5
_NO_PAIRS = np.empty((2, 0), np.intp)


@dataclass(frozen=True, eq=False)
class SimilarTexts:
    lesson: Lesson
    labels: np.ndarray  # of the lesson's rows
    most_texts: int = 20_000  # More would slow every answer, and the words then need no help.
    voters: int = 30
    sharpness: float = 3.0  # A vote is this power of the cosine, over the highest.
    prior_votes: float = 0.3

    def evidence(self, tokens: Tokens, threads: int) -> np.ndarray:
        """(rows, classes)"""
        prior, shares = self.lesson.prior, self.lesson.shares[: self.most_texts]

        def tally(cosines: csr_array, votes: csr_array) -> np.ndarray:
            evidence = np.log1p((votes @ shares).toarray() / (self.prior_votes * prior))
            return evidence - evidence.mean(axis=1, keepdims=True)

        return np.concatenate(self._search(tokens, tally, threads))

    def similar_rows(self, tokens: Tokens, threads: int) -> list[list[Neighbor]]:
        """A text's rows of one label are one voter. The distance is 1 less the cosine."""

        def listed(cosines: csr_array, votes: csr_array) -> list[list[Neighbor]]:
            each = zip(cosines.indptr, cosines.indptr[1:], strict=False)
            return [
                self._voters(votes.indices[a:b], cosines.data[a:b], votes.data[a:b])
                for a, b in each
            ]

        return [own for chunk in self._search(tokens, listed, threads) for own in chunk]

    def state(self) -> State:
        return {
            name: getattr(self, name)
            for name in ("most_texts", "voters", "sharpness", "prior_votes")
        }

    @classmethod
    def restore(cls, state: State, lesson: Lesson, labels: np.ndarray) -> "SimilarTexts":
        counts = (checked_number(state, name, int) for name in ("most_texts", "voters"))
        most_texts, voters = counts
        sharpness, prior_votes = (
            checked_number(state, name, float) for name in ("sharpness", "prior_votes")
        )
        return cls(lesson, labels, most_texts, voters, sharpness, prior_votes)

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> tuple[Rarity, CosineDistances]:
        matrix, keys = self.lesson.tokens
        tokens = Tokens(matrix[: self.most_texts], keys)
        return (rarity := Rarity.of(tokens)), CosineDistances(rarity, tokens)

    def _search(
        self, tokens: Tokens, reduce: Callable[[csr_array, csr_array], Result], threads: int
    ) -> list[Result]:
        rarity, between = self._index
        queries = rarity.weighed(tokens)

        def work(chunk: slice, compiled: bool) -> Result:
            some = queries.at(chunk)
            distances = between(some, compiled)
            distances[some.lengths == 0] = 1
            # Those tied with the last voter vote too, unless they share nothing.
            k = min(self.voters, len(between))
            owners, texts = (
                lowest(distances, k, lambda kth: kth.clip(max=1 - 1e-12)) if k else _NO_PAIRS
            )
            cosines, highest = 1 - distances[owners, texts], np.zeros(len(distances))
            np.maximum.at(highest, owners, cosines)
            found = csr_array(
                (cosines, texts, owners.searchsorted(np.arange(len(distances) + 1))),
                distances.shape,
            )
            return reduce(found, with_values(found, (cosines / highest[owners]) ** self.sharpness))

        return in_chunks(work, len(queries.lengths), len(between), threads)

    def _voters(self, texts: np.ndarray, cosines: np.ndarray, votes: np.ndarray) -> list[Neighbor]:
        shares = self.lesson.shares[texts].toarray() * votes[:, None]
        found = []
        for at in np.argsort(-cosines, kind="stable")[:SIMILAR_TEXTS]:
            rows = np.flatnonzero(self.lesson.places == texts[at])
            for label, first, count in zip(
                *np.unique(self.labels[rows], return_index=True, return_counts=True), strict=True
            ):
                vote = float(shares[at, label] / shares.sum())
                found.append(
                    Neighbor(int(rows[first]), int(count), int(label), float(1 - cosines[at]), vote)
                )
        return found[:SIMILAR_TEXTS]
