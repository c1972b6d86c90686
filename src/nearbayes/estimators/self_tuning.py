"""What auto and the scorecard share: they audit the columns, and take only a seed."""

from typing import Any

import numpy as np

from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.schema import Schema
from nearbayes.estimators.base import TableClassifier
from nearbayes.models.protocol import Settings
from nearbayes.pipeline.audit import audited
from nearbayes.pipeline.dataset import Dataset


class SelfTuningClassifier(TableClassifier):
    def __init__(
        self,
        *,
        categorical: Any = None,
        text: Any = None,
        use: Any = None,
        random_state: int | None = 0,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        recall: float | None = None,
        precision: float | None = None,
        top: float | None = None,
        coverage: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.categorical = categorical
        self.text = text
        self.use = use
        self.random_state = random_state
        self._keep_aim(positive, threshold, costs, recall, precision, top, coverage)
        self.n_jobs = n_jobs

    def _columns_for(self, training: Dataset) -> Dataset:
        return audited(
            training, ColumnOverrides(self.use, categorical=self.categorical), blank_is_level=True
        )

    def _settings(self, schema: Schema, classes: np.ndarray) -> Settings:
        return self._kind.from_options({}, 0 if self.random_state is None else self.random_state)

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that was left out, by name."""
        return {column.name: column.reason for column in self._fitted().schema.left_out}
