"""The options that choose models and their settings."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from nearbayes.auto.model import AutoSettings
from nearbayes.bayes.settings import BayesSettings
from nearbayes.classifier import Settings
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.errors import InputError
from nearbayes.knn.settings import KNNSettings

KINDS = ("knn", "bayes", "auto")

_knn = partial(Option, section="kNN (without --model, any of these selects it)")
_bayes = partial(Option, section="naive Bayes (without --model, any of these selects it)")
_OWN_OPTIONS = {
    "knn": ("k", "metric", "scale", "weights", "class_weight"),
    "bayes": ("alpha", "family", "bins"),
}


@dataclass(frozen=True)
class ModelOptions:
    k: Annotated[
        str | None, _knn("How many neighbours vote. Default: auto.", "-k", metavar="N|auto")
    ] = None
    metric: Annotated[str | None, _knn("euclidean (default) or manhattan.", metavar="NAME")] = None
    scale: Annotated[
        str | None,
        _knn(
            "minmax (default), standard or none.",
            type=str.lower,
            choices=["minmax", "standard", "none"],
            metavar="NAME",
        ),
    ] = None
    weights: Annotated[str | None, _knn("uniform (default) or distance.", metavar="NAME")] = None
    class_weight: Annotated[
        str | None,
        _knn("Give rare classes' votes more weight.", choices=["balanced"], metavar="balanced"),
    ] = None
    alpha: Annotated[
        float | None, _bayes("Added to each count. Default: 1.", type=float, metavar="NUMBER")
    ] = None
    family: Annotated[
        str | None, _bayes("For numbers: gaussian (default), bins or kde.", metavar="NAME")
    ] = None
    bins: Annotated[
        int | None,
        _bayes("Implies --family bins. Default: 10.", type=whole_number(2), metavar="N"),
    ] = None

    def selected(self, named: list[str], default: tuple[str, ...], seed: int) -> list[Settings]:
        """The models named by --model, or else those that were given options, or else `default`."""
        kinds = [kind.strip() for entry in named for kind in entry.split(",")]
        for kind in kinds:
            if kind not in KINDS:
                raise InputError(f"--model is {kind!r}. Choose knn, bayes or auto.")
        implied = []
        for kind, options in _OWN_OPTIONS.items():
            given = [name for name in options if getattr(self, name) is not None]
            if given and kinds and kind not in kinds:
                flag = "-k" if given[0] == "k" else f"--{given[0].replace('_', '-')}"
                raise InputError(f"{flag} is an option of {kind}. Use --model {kind}, or drop it.")
            implied += [kind] if given else []
        chosen = kinds or implied or default
        settings: list[Settings] = [
            self._knn_settings(),
            self._bayes_settings(),
            AutoSettings(seed),
        ]
        return [made for kind, made in zip(KINDS, settings, strict=True) if kind in chosen]

    def _knn_settings(self) -> KNNSettings:
        k = "auto" if self.k is None else self.k
        given = _given(metric=self.metric, scale=self.scale, weights=self.weights)
        if self.scale == "none":
            given["scale"] = None
        return KNNSettings(int(k) if k.isdecimal() else k, class_weight=self.class_weight, **given)

    def _bayes_settings(self) -> BayesSettings:
        if self.bins and self.family not in (None, "bins"):
            raise InputError(f"--family {self.family} has no bins. Drop --bins.")
        family = "bins" if self.bins else self.family
        return BayesSettings(**_given(alpha=self.alpha, family=family, n_bins=self.bins))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
