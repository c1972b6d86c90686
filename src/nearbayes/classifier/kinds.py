"""The three kinds of model. Each is imported when first used, to keep start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from nearbayes.auto.model import AutoSettings
    from nearbayes.bayes.model import BayesSettings
    from nearbayes.knn.model import KNNSettings

Settings: TypeAlias = "KNNSettings | BayesSettings | AutoSettings"

_PREFIXES = {"knn": "KNN", "bayes": "Bayes", "auto": "Auto"}


def kind_of(settings: Settings) -> str:
    return type(settings).__name__.removesuffix("Settings").lower()


def model_type(kind: str) -> Any:
    return _member(kind, _PREFIXES[kind] + "Model")


def settings_type(kind: str) -> Any:
    return _member(kind, _PREFIXES[kind] + "Settings")


def _member(kind: str, name: str) -> Any:
    return getattr(import_module(f"nearbayes.{kind}.model"), name)
