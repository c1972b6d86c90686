"""The scorecard as a scikit-learn classifier."""

import numpy as np

from nearbayes.estimators.auto import AutoClassifier
from nearbayes.scorecard.settings import ScorecardSettings
from nearbayes.table.schema import Schema


class ScorecardClassifier(AutoClassifier):
    """A prior plus a sum of small lookup tables over one to three columns."""

    _kind = ScorecardSettings

    def _settings(self, schema: Schema, classes: np.ndarray) -> ScorecardSettings:
        return ScorecardSettings(0 if self.random_state is None else self.random_state)
