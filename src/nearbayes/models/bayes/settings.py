"""What the user chooses about a naive Bayes model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Shape
from nearbayes.models.protocol import Option, Settings, Stream, as_number

if TYPE_CHECKING:
    from nearbayes.models.bayes.model import BayesModel

COUNTING = ("multinomial", "complement", "bernoulli")
FAMILIES = ("gaussian", "bins", "kde", *COUNTING)
MOST_BINS = 1000


@dataclass(frozen=True)
class BayesSettings(Settings):
    name = "bayes"
    can_stream = True
    options = (
        Option("--alpha", "NUMBER", "Added to each count. Default: 1."),
        Option(
            "--family",
            "NAME",
            "gaussian (default), bins, kde, multinomial, complement, bernoulli.",
        ),
        Option("--bins", "N", "Implies --family bins. Default: 10."),
    )

    alpha: float = 1.0
    family: str | tuple[str, ...] = "gaussian"  # for all, or for each number column, then bag
    n_bins: int = 10
    priors: tuple[float, ...] | None = None  # by class code
    ddof: float = 1

    def __post_init__(self) -> None:
        if not _is_amount(self.alpha):
            raise InputError(
                say(
                    "alpha (--alpha) is {alpha!r}. Give a number of 0 or more; 1 is Laplace "
                    "smoothing.",
                    alpha=self.alpha,
                )
            )
        if not _is_amount(self.ddof):
            raise InputError(
                say(
                    "ddof is {ddof!r}. Give 1 for the variance over n - 1, or 0 for over n.",
                    ddof=self.ddof,
                )
            )
        if not isinstance(self.n_bins, Integral) or not 2 <= self.n_bins <= MOST_BINS:
            raise InputError(
                say(
                    "n_bins (--bins) is {n_bins!r}. Give a whole number from 2 to {most_bins:,}.",
                    n_bins=self.n_bins,
                    most_bins=MOST_BINS,
                )
            )
        # Plain values, whether these came from NumPy, from a list or from JSON.
        object.__setattr__(self, "alpha", float(self.alpha))
        object.__setattr__(self, "ddof", float(self.ddof))
        object.__setattr__(self, "n_bins", int(self.n_bins))
        object.__setattr__(self, "family", _checked_family(self.family))
        object.__setattr__(self, "priors", _checked_priors(self.priors))

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "BayesSettings":
        family = given.get("--family", "bins" if "--bins" in given else "gaussian")
        if "--bins" in given and family != "bins":
            raise InputError(say("--family {family} has no bins. Drop --bins.", family=family))
        alpha, n_bins = as_number(given.get("--alpha", "1")), as_number(given.get("--bins", "10"))
        return cls(alpha, family, n_bins)

    def fit(self, examples: Examples, threads: int) -> "BayesModel":
        from nearbayes.models.bayes.model import BayesModel

        return BayesModel.fit(examples, self, threads)

    def fit_stream(self, stream: Stream, folder: Path | None) -> "BayesModel":
        from nearbayes.models.bayes.model import BayesModel

        return BayesModel.fit_stream(stream, self)

    def restore(self, state: State, shape: Shape, home: Path) -> "BayesModel":
        from nearbayes.models.bayes.model import BayesModel

        return BayesModel.restore(state, shape, self)

    def families(self, n_numbers: int) -> tuple[str, ...]:
        """The family of each number column."""
        if isinstance(self.family, str):
            return (self.family,) * n_numbers
        if len(self.family) < n_numbers or not set(self.family[n_numbers:]) <= set(COUNTING):
            raise InputError(
                say(
                    "family has {count} entries, for {n_numbers} number columns. Give one family, "
                    "or a dict of them by column.",
                    count=len(self.family),
                    n_numbers=n_numbers,
                )
            )
        return self.family[:n_numbers]

    def bag_family(self, n_numbers: int, at: int) -> str:
        """Multinomial, unless another way to model counts is named."""
        named = [self.family] if isinstance(self.family, str) else self.family[n_numbers + at :]
        return named[0] if named and named[0] in COUNTING else "multinomial"

    def check_priors(self, n_classes: int) -> None:
        if self.priors is not None and len(self.priors) != n_classes:
            raise InputError(
                say(
                    "priors has {count} entries, for {n_classes} classes. Give one for each "
                    "class, in sorted order.",
                    count=len(self.priors),
                    n_classes=n_classes,
                )
            )


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _checked_family(family: str | tuple[str, ...]) -> str | tuple[str, ...]:
    several = isinstance(family, list | tuple)
    for name in family if several else [family]:
        if not isinstance(name, str) or name not in FAMILIES:
            raise InputError(
                say(
                    "family (--family) is {name!r}. Choose gaussian, bins, kde, multinomial, "
                    "complement or bernoulli.",
                    name=name,
                )
            )
    return tuple(family) if several else family


def _checked_priors(priors: tuple[float, ...] | None) -> tuple[float, ...] | None:
    if priors is None:
        return None
    if (
        not np.iterable(priors)
        or not all(map(_is_amount, priors))
        or not math.isclose(sum(priors), 1, abs_tol=1e-5)
    ):
        raise InputError(
            say(
                "priors is {priors!r}. Give a share of 0 or more for each class, with a sum of 1.",
                priors=priors,
            )
        )
    return tuple(map(float, priors))
