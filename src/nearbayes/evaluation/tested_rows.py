"""Each model's predictions for the rows that it was tested on."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearbayes.data.design import RowMetadata
from nearbayes.data.examples import effective_sample_size
from nearbayes.data.sampling import in_sample
from nearbayes.evaluation.metrics import ClassPredictions, PairedMetrics
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.uncertainty import Estimate, small_sample_factor

LISTED_MISTAKES = 10
_MAX_PROBABILITIES = 2_000_000


def share_to_keep(n_rows: int | None, probabilities_per_row: int) -> float:
    """Ranking metrics need all their rows at once, so of a streamed table they take a sample."""
    return min(1, _MAX_PROBABILITIES / probabilities_per_row / (n_rows or 1))


@dataclass(frozen=True, eq=False)
class TestedRows:
    __test__ = False  # Its name would have pytest collect it.

    row_numbers: np.ndarray  # in their table
    folds: np.ndarray
    labels: np.ndarray  # class codes
    by_model: dict[str, ClassPredictions]  # the baseline first
    metadata: RowMetadata = field(default_factory=dict)

    @staticmethod
    def joined(parts: list["TestedRows"]) -> "TestedRows":
        """In the table's order."""
        order = np.argsort(np.concatenate([part.row_numbers for part in parts]))

        def join(arrays: list[np.ndarray]) -> np.ndarray:
            return np.concatenate(arrays)[order]

        def join_model(name: str) -> ClassPredictions:
            models = [part.by_model[name] for part in parts]
            sets = [model.sets for model in models if model.sets is not None]
            return ClassPredictions(
                join([model.probabilities for model in models]),
                join([model.predictions for model in models]),
                join(sets) if sets else None,
            )

        return TestedRows(
            join([part.row_numbers for part in parts]),
            join([part.folds for part in parts]),
            join([part.labels for part in parts]),
            {name: join_model(name) for name in parts[0].by_model},
            {name: join([part.metadata[name] for part in parts]) for name in parts[0].metadata},
        )

    def sample(self, share: float) -> "TestedRows":
        if share >= 1:
            return self
        kept = in_sample(self.row_numbers, share)
        return TestedRows(
            self.row_numbers[kept],
            self.folds[kept],
            self.labels[kept],
            {name: model.take(kept) for name, model in self.by_model.items()},
            {name: values[kept] for name, values in self.metadata.items()},
        )

    @property
    def independent(self) -> bool:
        """Whether the rows have neither groups nor weights."""
        return not self.metadata.keys() & {"groups", "weights"}

    @cached_property
    def weights(self) -> np.ndarray:
        return self.metadata.get("weights", np.ones(len(self.labels)))

    @cached_property
    def groups(self) -> np.ndarray | None:
        if "groups" not in self.metadata:
            return None
        return np.unique(self.metadata["groups"], return_inverse=True)[1]

    def wrong(self, model: str) -> np.ndarray:
        """The positions, among these rows, of the model's mistakes."""
        return np.flatnonzero(self.by_model[model].predictions != self.labels)

    def mean(self, values: np.ndarray) -> Estimate:
        return Estimate.mean(values, self.weights, self.groups)

    def ranking(self, model: str, positive: int | None) -> Ranking:
        probabilities = self.by_model[model].probabilities
        return Ranking.of(self.labels, probabilities, positive, self.weights, self.groups)

    def efficiency(self, model: str) -> float:
        """The effective sample size of the model's accuracy, as a share of the rows."""
        if self.independent:
            return 1.0
        n_rows = len(self.labels)
        unit_weights = self.weights
        if self.groups is not None:
            unit_weights = np.bincount(self.groups, self.weights)
        accuracy = self.mean(self.by_model[model].predictions == self.labels)
        n_trials = accuracy.effective_trials(effective_sample_size(unit_weights, len(unit_weights)))
        n_trials = min(n_rows, n_trials) * small_sample_factor(self.weights, self.groups)
        return max(1.0, n_trials) / n_rows


@dataclass(frozen=True, eq=False)
class RunningTotals:
    """What an evaluation keeps of its tested rows. These add up over batches and over folds."""

    metrics: PairedMetrics
    first_wrong: dict[str, list[int]]  # by model: the numbers of the first rows that it got wrong
    kept_rows: list[TestedRows]  # all of them, or a sample of very many

    @classmethod
    def of(cls, rows: TestedRows, share_kept: float) -> "RunningTotals":
        metrics = PairedMetrics.of(rows.labels, rows.by_model, rows.metadata.get("weights"))
        first_wrong = {
            model: rows.row_numbers[rows.wrong(model)[:LISTED_MISTAKES]].tolist()
            for model in rows.by_model
        }
        return cls(metrics, first_wrong, [rows.sample(share_kept)])

    def __add__(self, other: "RunningTotals") -> "RunningTotals":
        first_wrong = {
            model: sorted(rows + other.first_wrong[model])[:LISTED_MISTAKES]
            for model, rows in self.first_wrong.items()
        }
        kept_rows = self.kept_rows + other.kept_rows
        return RunningTotals(self.metrics + other.metrics, first_wrong, kept_rows)
