"""The options that choose models and their settings."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from nearbayes.classifier import Settings
from nearbayes.classifier.kinds import settings_type
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.errors import InputError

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
        return [self._settings(kind, seed) for kind in KINDS if kind in chosen]

    def _settings(self, kind: str, seed: int) -> Settings:
        given: dict[str, Any] = {"random_state": seed}
        if kind == "knn":
            k = "auto" if self.k is None else self.k
            given = {name: getattr(self, name) for name in _OWN_OPTIONS["knn"][1:]}
            given["n_neighbors"] = int(k) if k.isdecimal() else k
        elif kind == "bayes":
            given = {"alpha": self.alpha, "family": self.family, "n_bins": self.bins}
            if self.bins is not None:
                if self.family not in (None, "bins"):
                    raise InputError(f"--family {self.family} has no bins. Drop --bins.")
                given["family"] = "bins"
        values = {name: value for name, value in given.items() if value is not None}
        if values.get("scale") == "none":
            values["scale"] = None
        return settings_type(kind)(**values)
