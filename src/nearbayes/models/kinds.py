"""The kinds of model. Nothing else in the package asks which kind it has.

Settings are cheap to import, and each imports its model only to fit or load one.
"""

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.bayes.settings import BayesSettings
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.protocol import Settings
from nearbayes.models.scorecard.settings import ScorecardSettings

_KINDS: tuple[type[Settings], ...] = (KNNSettings, BayesSettings, ScorecardSettings, AutoSettings)
KINDS = {kind.name: kind for kind in _KINDS}
DEFAULT = AutoSettings.name


def kind_named(name: str) -> type[Settings]:
    if name not in KINDS:
        *others, last = KINDS
        raise InputError(
            say(
                "--model is {name!r}. Choose {others} or {last}.",
                name=name,
                others=", ".join(others),
                last=last,
            )
        )
    return KINDS[name]
