"""The options that choose models and their settings."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from nearbayes.classifier import Settings
from nearbayes.classifier.kinds import settings_type
from nearbayes.cli.options import in_section
from nearbayes.errors import InputError

KINDS = ("knn", "bayes", "auto")

_KNN, _BAYES = "kNN (any of these selects it)", "Naive Bayes (any of these selects it)"
_OWN_OPTIONS = {
    "knn": ("k", "metric", "scale", "weights", "class_weight"),
    "bayes": ("alpha", "family", "bins"),
}


@dataclass(frozen=True)
class ModelOptions:
    k: Annotated[
        str | None,
        in_section(_KNN, "How many neighbours vote.", "-k", metavar="N|auto", show_default="auto"),
    ] = None
    metric: Annotated[
        Literal["euclidean", "manhattan"] | None,
        in_section(_KNN, "euclidean or manhattan.", metavar="NAME", show_default="euclidean"),
    ] = None
    scale: Annotated[
        Literal["minmax", "standard", "none"] | None,
        in_section(
            _KNN,
            "minmax, standard or none.",
            metavar="NAME",
            show_default="minmax",
            case_sensitive=False,
        ),
    ] = None
    weights: Annotated[
        Literal["uniform", "distance"] | None,
        in_section(_KNN, "uniform, or by 1/distance.", metavar="NAME", show_default="uniform"),
    ] = None
    class_weight: Annotated[
        Literal["balanced"] | None,
        in_section(_KNN, "Give rare classes' votes more weight.", metavar="balanced"),
    ] = None
    alpha: Annotated[
        float | None,
        in_section(_BAYES, "Smoothing added to each count.", metavar="NUMBER", show_default="1"),
    ] = None
    family: Annotated[
        Literal["gaussian", "bins", "kde"] | None,
        in_section(
            _BAYES, "For numbers: gaussian, bins or kde.", metavar="NAME", show_default="gaussian"
        ),
    ] = None
    bins: Annotated[
        int | None,
        in_section(_BAYES, "How many bins; implies --family bins.", metavar="N", show_default="10"),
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
        values = {name: None if v == "none" else v for name, v in given.items() if v is not None}
        return settings_type(kind)(**values)
