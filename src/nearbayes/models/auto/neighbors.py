"""The nearest-neighbour members: a kernel-weighted vote in a space learned by NCA."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from nearbayes.core.fields import Array, Between, Known, Shared, Unsaved
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.models.auto.distance import CHUNK_ROWS, LinearMap, serial_matmul
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import (
    SIMILAR_ROWS,
    Member,
    MemberInput,
    SeparatelyFitted,
    TrainingFold,
)
from nearbayes.models.auto.nca import fit_nca
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.search.index import ExactIndex, Reducer
from nearbayes.search.neighborhoods import Neighborhoods

N_NEIGHBORS = 48
GAMMAS = (1.0, 2.0, 3.5, 6.0, 10.0, 17.0, 30.0)  # the candidates for the kernel's coefficient
PRIOR_VOTES = 0.1  # Shared out by the prior, so that a class with no neighbour stays possible.
MAX_ROWS_TO_SKIP_BLANKS = 30_000  # Past this, such a search meets too many ties to be quick.
_VOTE_QUANTUM = 2.0**-24  # Votes are multiples of this, so that their sums are exact in any order.


class _GammaScores(NamedTuple):
    """The first two axes of each are (validation rows, GAMMAS)."""

    contributions: np.ndarray
    brier: np.ndarray
    effective_k: np.ndarray


@dataclass
class _NeighborsMember(SeparatelyFitted):
    """A neighbour at distance d has the vote exp(-gamma (d² - nearest²) / farthest²).

    The contribution is log(P(class | votes) / P(class)).
    """

    is_vote = True

    features: Annotated[Features, Shared()]
    examples: Annotated[Examples, Shared()]
    baseline: Annotated[np.ndarray, Shared()]
    projection: Annotated[
        np.ndarray, Array(float, lambda known: known.features.n_features, None, low=-1e9, high=1e9)
    ]
    manhattan: bool
    skips_blanks: bool = False  # or else it searches at their imputed values
    n_neighbors: Annotated[int, Between(1, 1e9)] = N_NEIGHBORS
    prior_votes: Annotated[float, Between(1e-300, 1e9)] = PRIOR_VOTES
    gamma: Annotated[float, Between(1e-300, 1e9)] = GAMMAS[-1]
    k: int = 1  # the median effective number of neighbours
    equally_good: tuple[int, int] = (1, 1)  # the range of k that did as well
    _index: Annotated[ExactIndex | None, Unsaved()] = None

    def validate(self, known: Known) -> None:
        require(self.projection.shape[1], "a distance is out of range")

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        by_class, _ = self._search(inputs, partial(self._count_votes, [self.gamma]), threads)
        return np.log(self._posterior_ratios(by_class[:, 0]))

    def tuning_result(
        self, inputs: MemberInput, validation: Examples, threads: int
    ) -> _GammaScores:
        by_class, squares = self._search(inputs, partial(self._count_votes, GAMMAS), threads)
        ratios = self._posterior_ratios(by_class)
        errors = ratios * np.exp(self.baseline)
        errors[np.arange(len(errors)), :, validation.labels] -= 1
        brier = np.einsum("rgc,rgc->rg", errors, errors)
        if validation.weights is not None:
            brier *= validation.weights[:, None]
        effective_k = np.square(np.einsum("rgc->rg", by_class)) / squares.clip(1e-300)
        return _GammaScores(np.log(ratios), brier, effective_k)

    def tuned(self, results: Sequence[_GammaScores]) -> Self:
        """With the gamma of the best Brier score. Those within 1.96 standard errors do as well."""
        if not results:
            return self
        brier = np.concatenate([result.brier for result in results])
        effective_k = np.concatenate([result.effective_k for result in results])
        best = int(brier.mean(axis=0).round(9).argmin())
        excess = brier - brier[:, [best]]
        is_as_good = excess.mean(axis=0) <= 1.96 * excess.std(axis=0) / np.sqrt(len(brier)) + 1e-9
        median_k = np.median(effective_k, axis=0).round().astype(int)
        k_range = int(median_k[is_as_good].min()), int(median_k[is_as_good].max())
        return replace(self, gamma=GAMMAS[best], k=int(median_k[best]), equally_good=k_range)

    def tuned_like(self, other: Self) -> Self:
        return replace(self, gamma=other.gamma)

    def validation_contributions(self, result: _GammaScores) -> np.ndarray:
        return result.contributions[:, GAMMAS.index(self.gamma)]

    def without_index(self) -> Self:
        return replace(self, _index=None)

    def with_examples(self, examples: Examples) -> Self:
        return replace(self, examples=examples, _index=None)

    def similar_rows(self, inputs: MemberInput, threads: int) -> list[list[Neighbor]]:
        """A distance is in the learned space, so it means something only relative to the others."""

        def nearest(neighbors: Neighborhoods) -> tuple[np.ndarray]:
            (votes,) = self._votes([self.gamma], neighbors)
            votes *= neighbors.counts
            lists = np.empty(len(neighbors.queries), object)
            for query in range(len(lists)):
                lists[query] = self._merge_duplicates(neighbors, votes, query)[:SIMILAR_ROWS]
            return (lists,)

        return list(self._search(inputs, nearest, threads, collapse=False)[0])

    def importance(self, inputs: MemberInput) -> np.ndarray:
        return self._distance_by_column(np.square(self.projection).sum(axis=1))

    def facts(self) -> dict[str, Any]:
        return {"k": self.k, "equally_good": self.equally_good}

    def embed(self, inputs: MemberInput) -> np.ndarray:
        return serial_matmul(inputs.points, self.projection)

    def linear_map(self, inputs: MemberInput) -> LinearMap:
        return LinearMap(inputs.points, self.features.feature_columns, self.projection)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}

    def _distance_by_column(self, feature_scales: np.ndarray) -> np.ndarray:
        """What each column typically adds to the distance between two random rows."""
        features = self.features
        distances = feature_scales * features.mean_differences
        return np.bincount(features.feature_columns, distances, features.n_columns)

    def _votes(self, gammas: Iterable[float], neighbors: Neighborhoods) -> Iterator[np.ndarray]:
        """For each gamma: each entry's vote, which is that of one of the rows it stands for."""
        squares = np.square(neighbors.distances)
        starts = neighbors.starts[:-1]
        sizes = np.diff(neighbors.starts)
        farthest = np.maximum.reduceat(squares, starts)
        scales = np.where(farthest > 0, farthest, 1)
        excess = (squares - squares[starts].repeat(sizes)) / scales.repeat(sizes)
        weights = 1 if self.examples.weights is None else self.examples.weights[neighbors.rows]
        steps = weights / _VOTE_QUANTUM
        for gamma in gammas:
            votes = np.exp(-gamma * excess)
            votes *= steps
            np.rint(votes, out=votes)
            votes *= _VOTE_QUANTUM
            yield votes

    def _count_votes(
        self, gammas: Sequence[float], neighbors: Neighborhoods
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sums of votes, (queries, gammas, classes), and of squared votes over all classes."""
        n_queries = len(neighbors.queries)
        n_classes = len(self.baseline)
        cells = neighbors.entry_queries * n_classes + self.examples.labels[neighbors.rows]
        counts = neighbors.counts.astype(float)
        by_class = np.empty((n_queries, len(gammas), n_classes))
        squares = np.empty((n_queries, len(gammas)))
        for position, votes in enumerate(self._votes(gammas, neighbors)):
            totals = votes * counts
            sums = np.bincount(cells, totals, n_queries * n_classes)
            by_class[:, position] = sums.reshape(n_queries, n_classes)
            totals *= votes
            squares[:, position] = np.add.reduceat(totals, neighbors.starts[:-1])
        return by_class, squares

    def _posterior_ratios(self, by_class: np.ndarray) -> np.ndarray:
        """P(class | votes) / P(class), from sums of votes whose last axis is the classes."""
        totals = np.einsum("...c->...", by_class)[..., None]
        return (by_class / np.exp(self.baseline) + self.prior_votes) / (totals + self.prior_votes)

    def _search(
        self, inputs: MemberInput, reduce: Reducer, threads: int, collapse: bool = True
    ) -> tuple[np.ndarray, ...]:
        queries = inputs.points @ self.projection
        if inputs.unknown is not None and self.skips_blanks:
            skipped = inputs.unknown[:, self.features.feature_columns] @ (self.projection != 0)
            queries[skipped & ~skipped.all(axis=1, keepdims=True)] = np.nan
        build_indexes([self], threads)
        assert self._index is not None
        n_neighbors = min(self.n_neighbors, len(self.examples))
        return self._index.map(queries, n_neighbors, reduce, threads, collapse=collapse)

    def _merge_duplicates(
        self, neighbors: Neighborhoods, votes: np.ndarray, query: int
    ) -> list[Neighbor]:
        """One entry for each distance and label, since only some engines collapse duplicates."""
        span = slice(neighbors.starts[query], neighbors.starts[query + 1])
        entries = span.start + np.argsort(neighbors.rows[span])
        rows = neighbors.rows[entries]
        labels = self.examples.labels[rows]
        distances = neighbors.distances[entries]
        pairs = distances + 1j * labels  # Complex numbers sort by distance, and then by label.
        _, firsts, groups = np.unique(pairs, return_index=True, return_inverse=True)
        counts = np.bincount(groups, neighbors.counts[entries]).astype(int)
        vote_shares = np.bincount(groups, votes[entries]) / (votes[span].sum() or 1)
        fields = rows[firsts], counts, labels[firsts], distances[firsts], vote_shares
        return list(map(Neighbor, *(field.tolist() for field in fields)))


class WeightedNeighbors(_NeighborsMember):
    """Manhattan distance over scaled features, which forgives one odd cell."""

    name = "weighted_neighbors"

    @staticmethod
    def title() -> str:
        return say("neighbours, weighted columns")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        return cls(
            training.features,
            training.examples,
            training.baseline,
            training.cached(fit_nca).diagonal,
            manhattan=True,
            skips_blanks=len(training.examples) <= MAX_ROWS_TO_SKIP_BLANKS,
        )

    def column_facts(self) -> dict[str, np.ndarray]:
        distances = self._distance_by_column(self.projection.sum(axis=1))
        return {"distance_share": distances / (distances.sum() or 1)}


class ProjectedNeighbors(_NeighborsMember):
    """Euclidean distance over mixed features, since Manhattan would depend on their rotation."""

    name = "projected_neighbors"

    @staticmethod
    def title() -> str:
        return say("neighbours, learned axes")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        projection = training.cached(fit_nca).full
        return cls(
            training.features, training.examples, training.baseline, projection, manhattan=False
        )


def build_indexes(members: Iterable[Member], threads: int) -> None:
    """Index the training rows for each of one model's neighbour members that has no index yet.

    The rows' features take longer to compute than a tree does, and are the same for every member.
    """
    neighbor_members = [member for member in members if isinstance(member, _NeighborsMember)]
    pending = [member for member in neighbor_members if member._index is None]
    if not pending:
        return
    features = pending[0].features
    examples = pending[0].examples
    embeddings = [np.empty((len(examples), member.projection.shape[1])) for member in pending]
    tags = examples.tags()

    def embed(chunk: slice) -> None:
        points = features.points(examples.rows[chunk])
        for member, embedding in zip(pending, embeddings, strict=True):
            embedding[chunk] = serial_matmul(points, member.projection)

    def build(chunk: slice) -> None:
        for member, embedding in zip(pending[chunk], embeddings[chunk], strict=True):
            member._index = ExactIndex(embedding, manhattan=member.manhattan, tags=tags, copy=False)

    map_chunks(embed, len(examples), CHUNK_ROWS, threads, say("Indexing"))
    map_chunks(build, len(pending), 1, threads, say("Indexing"))
