"""kNN with its training rows in memory: an index of those rows, and the nearest ones' answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.fields import Known
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.threads import map_chunks
from nearbayes.data.duplicates import misleading_duplicates
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.decision import DecisionRule
from nearbayes.models.knn.base import BaseKNN, warn_about_metric
from nearbayes.models.knn.index import MixedIndex
from nearbayes.models.knn.means import AveragingRule
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.selection import NeighborRule, ValidationSet, choose_k, weigh_neighbors
from nearbayes.models.knn.settings import KNNSettings, check_k
from nearbayes.models.losses import Loss, loss_for
from nearbayes.models.out_of_fold import OutOfFold, cross_validate_model
from nearbayes.models.protocol import KChoice, Predictions
from nearbayes.search.neighborhoods import Neighborhoods

if TYPE_CHECKING:  # Explanations are imported on use, to keep them out of every command's start.
    from nearbayes.models.explanation.base import Explanation, Instance
    from nearbayes.models.explanation.neighbors import Neighbor


@dataclass(frozen=True, eq=False)
class KNNModel(BaseKNN):
    examples: Examples

    @classmethod
    def of(cls, examples: Examples, settings: KNNSettings) -> "KNNModel":
        """With no checks and no tuning."""
        return cls(settings, None, examples)

    @classmethod
    def fit(cls, examples: Examples, settings: KNNSettings, threads: int) -> "KNNModel":
        model = cls.of(examples.with_normalized_weights(), settings)
        warn_about_metric(model.index.metric)
        if settings.n_neighbors == "auto":
            model = model._with_choice(model.error_by_k(threads))
        check_k(model.k, len(examples))
        return model

    def with_fewer_ties(self) -> "KNNModel | None":
        """With at least twice as many neighbours. A k that the user gave is kept."""
        if self.choice is None:
            return None
        larger = [k for k in self.choice.ks if k >= 2 * self.k]
        return self._with_choice(replace(self.choice, best=larger[0])) if larger else None

    def _with_choice(self, choice: KChoice) -> "KNNModel":
        model = replace(self, choice=choice)
        vars(model)["index"] = self.index  # The cached property need not build it again.
        return model

    @cached_property
    def class_counts(self) -> np.ndarray:  # type: ignore[override]
        return self.examples.class_counts

    @cached_property
    def loss(self) -> Loss:
        assert self.examples.target is not None
        return loss_for(self.examples.target)

    @cached_property
    def neighbor_rule(self) -> NeighborRule:
        if self.examples.is_regression:
            return AveragingRule.of(self.examples.y, self.settings.weights == "distance")
        return super().neighbor_rule

    @cached_property
    def index(self) -> MixedIndex:
        metric = Metric.fit(self.examples.rows, self.settings.metric, self.settings.scale)
        return MixedIndex(metric, self.examples)

    @property
    def row_distance(self) -> MixedIndex:
        return self.index

    @cached_property
    def nearest_rows(self) -> MixedIndex:
        if self.settings.scale:
            return self.index
        return MixedIndex(Metric.fit(self.examples.rows), self.examples)

    def responses(self, rows: Rows, threads: int) -> np.ndarray:
        def vote(neighborhoods: Neighborhoods) -> tuple[np.ndarray]:
            votes = weigh_neighbors(neighborhoods, self.neighbor_rule, self.examples)
            return (votes.responses(self.k),)

        return self.index.map(rows, self.k, vote, threads, collapse=True)[0]

    def predict(self, rows: Rows, rule: DecisionRule | None, threads: int) -> Predictions:
        if not self.examples.is_regression:
            return super().predict(rows, rule, threads)

        def average(neighborhoods: Neighborhoods) -> tuple[np.ndarray, ...]:
            votes = weigh_neighbors(neighborhoods, self.neighbor_rule, self.examples)
            return votes.responses_and_spreads(self.k)

        responses, spreads = self.index.map(rows, self.k, average, threads, collapse=True)
        return Predictions(responses, spreads=spreads)

    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        if rows is None:
            check_k(k, len(self.examples) - 1)
            distances, positions = self.index.nearest_others(int(k), threads)
        else:
            check_k(k, len(self.examples))
            distances, positions = self.index.nearest(rows, int(k), threads)
        return distances, self.examples.row_numbers_of(positions)

    def voters(self, rows: Rows, threads: int) -> list[list["Neighbor"]]:
        """For each row, the neighbours that vote on it, nearest first."""
        from nearbayes.models.knn.explanation import list_voters

        def list_chunk(neighborhoods: Neighborhoods) -> tuple[np.ndarray]:
            return (list_voters(neighborhoods, self.neighbor_rule, self.examples, self.k),)

        return list(self.index.map(rows, self.k, list_chunk, threads)[0])

    def explain(
        self, instances: list["Instance"], rows: Rows, threads: int, /
    ) -> list["Explanation"]:
        from nearbayes.models.knn.explanation import MeanExplanation, VoteExplanation, Voters

        pairs = zip(instances, self.voters(rows, threads), strict=True)
        voters = [Voters(instance, self.index, self.k, neighbors) for instance, neighbors in pairs]
        if not self.examples.is_regression:
            return [VoteExplanation(row_voters.instance, row_voters) for row_voters in voters]

        def explain_row(chunk: slice) -> "Explanation":
            return MeanExplanation.of(voters[chunk.start], self.neighbor_rule)

        return map_chunks(explain_row, len(voters), 1, threads, say("Explaining"))

    def error_by_k(self, threads: int) -> KChoice:
        if self.choice:
            return self.choice
        sets = [self.leave_one_out(self.examples)] if self.examples.independent else self._folds()
        if not sets or not sets[0].max_k:
            raise InputError(say("There are too few rows, groups or times to choose k. Give -k."))
        return choose_k(sets, self.index.metric, self.neighbor_rule, threads)

    def leave_one_out(self, sample: Examples) -> ValidationSet:
        max_k = len(self.examples) - 1
        return ValidationSet(sample, self.index.map, self.examples, max_k, leave_one_out=True)

    def out_of_fold(self, sample: Examples, threads: int, /) -> OutOfFold[Any] | None:
        # New rows will not have their own group or time among their neighbours.
        if not self.examples.independent:
            record = cross_validate_model(self, self.examples, threads)
            if record is not None:
                return record.without_models()
        return super().out_of_fold(sample, threads)

    def leave_one_out_predictions(self, threads: int) -> OutOfFold[Any] | None:
        """For the rows that folds would validate on."""
        examples = self.examples
        # Only folds keep a row's group, its copies and the near copies of its text from voting.
        if not examples.independent or examples.rows.bags:
            return None
        if misleading_duplicates(examples.rows, examples.strata, examples.target_codes) is not None:
            return None
        order, hashes = shuffle_by_content(examples, 0)
        folds = inner_folds(examples[order], hashes, size_factor=4)
        positions = order[np.concatenate([order[:0], *(validation for _, validation in folds)])]
        if len(positions) <= self.k:
            return None
        record = self.out_of_fold(examples[positions], threads)
        assert record is not None
        return replace(record, kept_positions=positions)

    def map_reduce(
        self, title: str, measure: Callable[[Examples], Result], merge: object, /
    ) -> Result:
        return measure(self.examples)

    def validate(self, known: Known) -> None:
        check_k(self.k, len(self.examples))

    def _folds(self) -> list[ValidationSet]:
        """Folds that obey the groups and times."""
        order, hashes = shuffle_by_content(self.examples, 0)
        shuffled = self.examples[order]
        sets = []
        for training_rows, validation_rows in inner_folds(shuffled, hashes, size_factor=4):
            training = shuffled[training_rows]
            validation = shuffled[validation_rows]
            search = MixedIndex(self.index.metric, training).map
            sets.append(
                ValidationSet(validation, search, training, len(training), leave_one_out=False)
            )
        return sets
