"""Text columns, blended with a model of the other columns.

    score = log prior + say x the other columns' evidence + each source's weight x its evidence

Where the texts repeat what the other columns tell, those get less than their whole say. A row with
no text gives it back to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_counts, require
from nearbayes.core.threads import map_chunks, one_blas_thread
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.explanation.words import TokenContributions
from nearbayes.models.protocol import Rehearsal
from nearbayes.models.words.column import REPEATS, SIMILAR, SOURCE_NAMES, SOURCES, WORDS, TextColumn
from nearbayes.models.words.weighing import USUAL_WEIGHTS, Weights, weighed


class Fold(NamedTuple):
    taught: Examples
    tested: Examples
    others: np.ndarray  # (tested, classes): the evidence of the other columns


@dataclass(frozen=True, eq=False)
class Reading:
    columns: tuple[TextColumn, ...]
    weights: Weights

    @classmethod
    def fit(
        cls,
        examples: Examples,
        folds: Sequence[Fold],
        log_prior: np.ndarray,
        keeps_rows: bool,
        threads: int,
    ) -> tuple["Reading", Rehearsal | None]:
        """With its answers for the held-out rows."""
        n_columns = len(examples.rows.bags)
        usual = np.tile(USUAL_WEIGHTS, (n_columns, 1))

        def learn(known: Examples, weights: np.ndarray) -> Reading:
            columns = tuple(TextColumn.fit(known, at, keeps_rows) for at in range(n_columns))
            return cls(columns, Weights(weights))

        def work(turn: slice) -> Any:
            if not turn.start:
                return learn(examples, usual)
            taught, tested, _ = folds[turn.start - 1]
            return learn(
                taught, np.where(np.equal(SOURCES, REPEATS), 0, np.ones_like(usual))
            ).evidence(tested.rows, 1)

        for bag in examples.rows.bags:
            _ = bag.keys  # Tokenised once, before the threads would each do it.
        with one_blas_thread():
            whole, *tried = map_chunks(work, len(folds) + 1, 1, threads, say("Reading texts"))
            if not folds:
                return whole, None
            tested = Examples.joined([fold.tested for fold in folds])
            evidence = np.concatenate(tried, axis=2), np.concatenate([f.others for f in folds])
            weights, shares = weighed(whole.columns, tested, *evidence, log_prior)
        return cls(whole.columns, weights), Rehearsal(tested.labels, shares, tested.weights)

    def evidence(self, rows: Rows, threads: int) -> np.ndarray:
        """(columns, sources, rows, classes), with the weights applied."""
        each = zip(self.columns, rows.bags, self.weights.sources, strict=True)
        return np.array([column.evidence(bag, weights, threads) for column, bag, weights in each])

    @property
    def member_weights(self) -> np.ndarray:
        """Two for each column: that of its words, whole texts included, and that of its voters."""
        own = self.weights.sources
        words = np.where(own[:, WORDS], own[:, WORDS], own[:, :SIMILAR].sum(axis=1))
        return np.column_stack([words, own[:, SIMILAR]]).ravel()

    def as_members(self, rows: Rows, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """(rows, members, classes) before the weights, and each row's `member_weights`."""
        evidence, weights = self.evidence(rows, threads), self.member_weights
        pairs = [(own[:SIMILAR].sum(axis=0), own[SIMILAR]) for own in evidence]
        members = np.stack([member for pair in pairs for member in pair], axis=1)
        return members / np.where(weights, weights, 1)[:, None], weights * members.any(axis=2)

    def token_evidence(self, row: Rows, at: int) -> TokenContributions:
        keys, evidence = self.columns[at].token_evidence(row.bags[at])
        return keys, evidence * self.weights.sources[at, WORDS]

    def similar_rows(self, rows: Rows, threads: int) -> list[list[Neighbor]]:
        """By the column of most weight that a row has filled in."""
        found: list[list[Neighbor]] = [[] for _ in range(len(rows))]
        for at in np.argsort(-self.weights.sources.sum(axis=1).round(6), kind="stable"):
            column = self.columns[at]
            if column.similar and self.weights.sources[at].any():
                more = column.similar.similar_rows(column.magnitudes.tokens(rows.bags[at]), threads)
                found = [own or other for own, other in zip(found, more, strict=True)]
        return found

    def facts(self, at: int) -> State:
        weights = dict(zip(SOURCE_NAMES, self.weights.sources[at].tolist(), strict=True))
        tokens = len(self.columns[at].words.keys)
        return {"tokens": tokens, "weights": weights, "others_say": self.weights.others_say}

    def state(self) -> State:
        return {"columns": [column.state() for column in self.columns], **self.weights._asdict()}

    @classmethod
    def restore(cls, state: State, shape: Shape, examples: Examples | None = None) -> "Reading":
        sources = checked_counts(state, "sources", len(shape.bags), len(SOURCES))
        require(0 <= state["others_say"] < 1e9, "a weight is out of range")
        columns = tuple(
            TextColumn.restore(state["columns"][at], shape.n_classes, examples, at)
            for at in range(len(shape.bags))
        )
        telling = tuple(at for at in range(len(columns)) if at in state["telling"])
        return cls(columns, Weights(sources, float(state["others_say"]), telling))
