"""What the scorecard and auto share as estimators: both audit columns and tune themselves."""

from typing import Any

from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.estimators.base import LeftOutMixin
from nearbayes.pipeline.audit import audited
from nearbayes.pipeline.dataset import Dataset


class SelfTuningEstimator(LeftOutMixin):
    use: Any
    random_state: int | None

    def _select_columns(self, dataset: Dataset) -> Dataset:
        overrides = ColumnOverrides(self.use, categorical=self.categorical)
        return audited(dataset, overrides, blank_is_level=True)

    @property
    def _seed(self) -> int:
        return 0 if self.random_state is None else self.random_state
