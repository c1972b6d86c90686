"""The tested rows with each model's predictions for them, and their running totals."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearbayes.data.design import RowMetadata
from nearbayes.data.examples import effective_sample_size
from nearbayes.data.sampling import BottomKSample, sampling_priorities
from nearbayes.evaluation.metrics import ClassPredictions, PairedMetrics
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.uncertainty import Estimate, small_sample_factor

LISTED_MISTAKES = 10
_MAX_PROBABILITIES = 2_000_000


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
        def join_model(name: str) -> ClassPredictions:
            models = [part.by_model[name] for part in parts]
            sets = [model.sets for model in models if model.sets is not None]
            return ClassPredictions(
                np.concatenate([model.probabilities for model in models]),
                np.concatenate([model.predictions for model in models]),
                np.concatenate(sets) if sets else None,
            )

        metadata = {
            name: np.concatenate([part.metadata[name] for part in parts])
            for name in parts[0].metadata
        }
        return TestedRows(
            np.concatenate([part.row_numbers for part in parts]),
            np.concatenate([part.folds for part in parts]),
            np.concatenate([part.labels for part in parts]),
            {name: join_model(name) for name in parts[0].by_model},
            metadata,
        )

    def __getitem__(self, positions: np.ndarray) -> "TestedRows":
        return TestedRows(
            self.row_numbers[positions],
            self.folds[positions],
            self.labels[positions],
            {name: model.take(positions) for name, model in self.by_model.items()},
            {name: values[positions] for name, values in self.metadata.items()},
        )

    def sample(self, hashes: np.ndarray | None) -> BottomKSample["TestedRows"]:
        """Ranking metrics need their rows at once, so of a streamed table they take a sample.

        `hashes` are of the rows' content. Without them, every row is kept.
        """
        if hashes is None:
            return BottomKSample.of(self, np.zeros(len(self.labels), np.uint64))
        per_row = sum(model.probabilities.shape[1] for model in self.by_model.values())
        max_rows = _MAX_PROBABILITIES // per_row
        return BottomKSample.of(self, sampling_priorities(hashes), max_items=max_rows)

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
    sample: BottomKSample[TestedRows]  # all of them, unless very many stream

    @classmethod
    def of(cls, rows: TestedRows, hashes: np.ndarray | None) -> "RunningTotals":
        metrics = PairedMetrics.of(rows.labels, rows.by_model, rows.metadata.get("weights"))
        first_wrong = {
            model: rows.row_numbers[rows.wrong(model)[:LISTED_MISTAKES]].tolist()
            for model in rows.by_model
        }
        return cls(metrics, first_wrong, rows.sample(hashes))

    def __add__(self, other: "RunningTotals") -> "RunningTotals":
        first_wrong = {
            model: sorted(rows + other.first_wrong[model])[:LISTED_MISTAKES]
            for model, rows in self.first_wrong.items()
        }
        sample = self.sample.merged(other.sample)
        return RunningTotals(self.metrics + other.metrics, first_wrong, sample)
