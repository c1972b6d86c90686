"""What kNN does alike whether its training rows are in memory or in shards."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.fields import Shared
from nearbayes.core.messages import layout, say
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.description import Description, DescriptionContext, Facts
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.selection import NeighborRule, ValidationSet
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.knn.votes import VotingRule
from nearbayes.models.knn.weights import NeighborWeights
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import KChoice, Model


@dataclass(frozen=True, eq=False)
class BaseKNN(Model):
    keeps_rows = True

    settings: Annotated[KNNSettings, Shared()]
    choice: KChoice | None  # None if k was given

    @abstractmethod
    def responses(self, rows: Rows, threads: int) -> np.ndarray:
        """Each class's share of the votes, or the mean of the neighbours' targets."""

    @abstractmethod
    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Distances, and row numbers in the training table. None stands for the training rows."""

    @abstractmethod
    def leave_one_out(self, sample: Examples) -> ValidationSet:
        """These training rows, each to be predicted by all the others."""

    def scores(self, rows: Rows, threads: int) -> np.ndarray:
        if isinstance(self.neighbor_rule, VotingRule):
            return self.log_probabilities(rows, threads)
        return self.responses(rows, threads)

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.responses(rows, threads))

    @property
    def k(self) -> int:
        return self.choice.best if self.choice else int(self.settings.n_neighbors)

    @property
    def chosen(self) -> dict[str, int]:
        return {"k": self.k} if self.choice else {}

    def settings_for(self, n_rows: int) -> KNNSettings:
        return replace(self.settings, n_neighbors=min(self.k, n_rows))

    @cached_property
    def neighbor_rule(self) -> NeighborRule:
        class_weights = self.settings.class_weights(self.class_counts)
        return VotingRule(self.class_counts, class_weights, self.settings.weights == "distance")

    def out_of_fold(self, sample: Examples, threads: int, /) -> OutOfFold[Any] | None:
        """By leave-one-out, which needs no refit."""
        if self.k >= len(sample):  # There may be no other row to take a left-out one's place.
            return super().out_of_fold(sample, threads)

        def predict(votes: NeighborWeights, y: np.ndarray) -> tuple[np.ndarray, ...]:
            return votes.responses_and_spreads(self.k)

        validation = self.leave_one_out(sample)
        responses, *spreads = validation.map_votes(self.k, self.neighbor_rule, predict, threads)
        record = OutOfFold.of_responses(sample, responses, validation.voters.independent)
        return replace(record, spreads=spreads[0]) if spreads else record

    def describe(self, context: DescriptionContext, /) -> "KNNDescription":
        return KNNDescription(self, context)


def warn_about_metric(metric: Metric) -> None:
    if metric.name == "cosine" and len(metric.weights) == 1:
        notify(say("With the cosine metric, a single number column counts only by its sign."))


@dataclass(frozen=True)
class KNNDescription(Description):
    """kNN describes itself by how it chose k."""

    model: BaseKNN

    def choices(self) -> Facts:
        choice = self.model.choice
        return {"k": self.model.k, "choice": None if choice is None else asdict(choice)}

    def headline(self) -> Iterator[str]:
        yield from super().headline()
        choice = self.model.choice
        if choice is None:
            return
        low, high = choice.equally_good
        method = say("by leave-one-out") if choice.leave_one_out else say("on held-out folds")
        if choice.best != choice.most_accurate:
            yield say(
                "Chose k = {k} to meet the rule. k = {smaller} makes the fewest errors, but too "
                "many of its probabilities tie.",
                k=choice.best,
                smaller=choice.most_accurate,
            )
        elif low == high:
            yield say(
                "Chose k = {k} {method}; it is clearly the best.", k=choice.best, method=method
            )
        else:
            yield say(
                "Chose k = {k} {method}; k from {low} to {high} does equally well.",
                k=choice.best,
                method=method,
                low=low,
                high=high,
            )

    def choice_lines(self, width: int) -> list[str]:
        choice = self.model.choice
        if choice is None:
            return []
        header = ["k", *map(str, choice.ks)]
        if self.context.schema.is_regression:
            errors = ["RMSE", *(layout.number(error, 4) for error in choice.errors)]
        else:
            errors = [say("error rate"), *map(layout.percent, choice.errors)]
        return list(layout.wide_table(header, [errors], min(width, 80)))
