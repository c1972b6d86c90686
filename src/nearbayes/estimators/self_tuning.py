"""What the scorecard and auto share as estimators: both audit columns and tune themselves."""

from typing import Any

import numpy as np

from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.schema import Schema
from nearbayes.estimators.base import LeftOutMixin
from nearbayes.models.protocol import Settings
from nearbayes.pipeline.audit import audited
from nearbayes.pipeline.dataset import Dataset


class SelfTuningEstimator(LeftOutMixin):
    use: Any
    random_state: int | None

    def _select_columns(self, dataset: Dataset) -> Dataset:
        overrides = ColumnOverrides(self.use, categorical=self.categorical)
        return audited(dataset, overrides, blank_is_level=True)

    def _settings(self, schema: Schema, classes: np.ndarray) -> Settings:
        seed = 0 if self.random_state is None else self.random_state
        return self._kind.from_options({}, seed)
