"""The tested rows with each model's predictions for them, and their running totals."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from nearbayes.data.design import RowMetadata
from nearbayes.data.examples import effective_sample_size
from nearbayes.data.sampling import BottomKSample, sampling_priorities
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.number_metrics import NumberPredictions
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.uncertainty import Estimate, small_sample_factor

_MAX_SAMPLED_CELLS = 2_000_000

Predicted = TypeVar("Predicted", ClassPredictions, NumberPredictions)


@dataclass(frozen=True, eq=False)
class TestedRows(Generic[Predicted]):
    __test__ = False  # Its name would have pytest collect it.

    row_numbers: np.ndarray  # in their table
    folds: np.ndarray
    y: np.ndarray  # class codes or numbers
    by_model: dict[str, Predicted]  # the baseline first
    metadata: RowMetadata = field(default_factory=dict)

    @staticmethod
    def joined(parts: list["TestedRows"]) -> "TestedRows":
        def join_model(name: str) -> Any:
            models = [part.by_model[name] for part in parts]
            by_field = zip(*models, strict=True)
            return type(models[0])._make(
                None if arrays[0] is None else np.concatenate(arrays) for arrays in by_field
            )

        metadata = {
            name: np.concatenate([part.metadata[name] for part in parts])
            for name in parts[0].metadata
        }
        return TestedRows(
            np.concatenate([part.row_numbers for part in parts]),
            np.concatenate([part.folds for part in parts]),
            np.concatenate([part.y for part in parts]),
            {name: join_model(name) for name in parts[0].by_model},
            metadata,
        )

    def __getitem__(self, positions: np.ndarray) -> "TestedRows[Predicted]":
        return TestedRows(
            self.row_numbers[positions],
            self.folds[positions],
            self.y[positions],
            {name: model.take(positions) for name, model in self.by_model.items()},
            {name: values[positions] for name, values in self.metadata.items()},
        )

    def sample(self, hashes: np.ndarray | None) -> BottomKSample["TestedRows"]:
        """Ranks and intervals need their rows at once, so of a streamed table they take a sample.

        `hashes` are of the rows' content. Without them, every row is kept.
        """
        if hashes is None:
            return BottomKSample.of(self, np.zeros(len(self.y), np.uint64))
        per_row = sum(model.n_columns for model in self.by_model.values())
        max_rows = _MAX_SAMPLED_CELLS // per_row
        return BottomKSample.of(self, sampling_priorities(hashes), max_items=max_rows)

    @property
    def independent(self) -> bool:
        """Whether the rows have neither groups nor weights."""
        return not self.metadata.keys() & {"groups", "weights"}

    @cached_property
    def weights(self) -> np.ndarray:
        return self.metadata.get("weights", np.ones(len(self.y)))

    @cached_property
    def groups(self) -> np.ndarray | None:
        if "groups" not in self.metadata:
            return None
        return np.unique(self.metadata["groups"], return_inverse=True)[1]

    def wrong(self, model: str) -> np.ndarray:
        """The positions, among these rows, of the model's mistakes."""
        return np.flatnonzero(self.by_model[model].predictions != self.y)

    def mean(self, values: np.ndarray) -> Estimate:
        return Estimate.mean(values, self.weights, self.groups)

    def ranking(self: "TestedRows[ClassPredictions]", model: str, positive: int | None) -> Ranking:
        probabilities = self.by_model[model].probabilities
        return Ranking.of(self.y, probabilities, positive, self.weights, self.groups)

    def efficiency(self, model: str) -> float:
        """The effective sample size of the model's accuracy, as a share of the rows."""
        if self.independent:
            return 1.0
        n_rows = len(self.y)
        unit_weights = self.weights
        if self.groups is not None:
            unit_weights = np.bincount(self.groups, self.weights)
        accuracy = self.mean(self.by_model[model].predictions == self.y)
        n_trials = accuracy.effective_trials(effective_sample_size(unit_weights, len(unit_weights)))
        n_trials = min(n_rows, n_trials) * small_sample_factor(self.weights, self.groups)
        return max(1.0, n_trials) / n_rows


@dataclass(frozen=True, eq=False)
class RunningTotals:
    """What an evaluation keeps of its tested rows. These add up over batches and over folds."""

    metrics: Any  # `PairedMetrics` or `NumberTotals`
    sample: BottomKSample[TestedRows]  # all of them, unless very many stream

    def __add__(self, other: "RunningTotals") -> "RunningTotals":
        return RunningTotals(self.metrics + other.metrics, self.sample.merged(other.sample))
