"""The hyperparameters of naive Bayes, and which family they give to each column."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.fields import Format, Known
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.models.protocol import Option, Settings, Stream, as_number

if TYPE_CHECKING:
    from nearbayes.models.bayes.model import BayesModel

COUNTING = ("multinomial", "complement", "bernoulli")
FAMILIES = ("gaussian", "bins", "kde", *COUNTING)
MAX_BINS = 1000


class ColumnGroup(NamedTuple):
    """Columns that one family models together."""

    key: str  # in `BayesModel.families`
    family: str
    columns: list[int]  # counted as in `Rows`

    def cells(self, rows: Rows) -> Any:
        """An array of (rows, columns), or a text column."""
        if self.family == "category":
            return rows.codes
        if self.columns[0] >= rows.n_dense:
            return rows.bags[self.columns[0] - rows.n_dense]
        if len(self.columns) == rows.numbers.shape[1]:
            return rows.numbers
        return rows.numbers.take(self.columns, axis=1)


class _OneOrMoreNames(Format):
    """Saved as it is. The settings check it when they are made."""

    def encode(self, value: Any, kind: Any) -> Any:
        return value if isinstance(value, str) else list(value)

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Any:
        return saved


@dataclass(frozen=True)
class BayesSettings(Settings):
    name = "bayes"
    can_regress = False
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
    # One for all columns, or one for each number column and then for each text column.
    family: Annotated[str | tuple[str, ...], _OneOrMoreNames()] = "gaussian"
    n_bins: int = 10
    priors: tuple[float, ...] | None = None  # by class code
    ddof: float = 1

    def __post_init__(self) -> None:
        if not _is_non_negative(self.alpha):
            raise InputError(
                say(
                    "alpha (--alpha) is {alpha!r}. Give a number of 0 or more; 1 is Laplace "
                    "smoothing.",
                    alpha=self.alpha,
                )
            )
        if not _is_non_negative(self.ddof):
            raise InputError(
                say(
                    "ddof is {ddof!r}. Give 1 for the variance over n - 1, or 0 for over n.",
                    ddof=self.ddof,
                )
            )
        if not isinstance(self.n_bins, Integral) or not 2 <= self.n_bins <= MAX_BINS:
            raise InputError(
                say(
                    "n_bins (--bins) is {n_bins!r}. Give a whole number from 2 to {max_bins:,}.",
                    n_bins=self.n_bins,
                    max_bins=MAX_BINS,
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
        alpha = as_number(given.get("--alpha", "1"))
        n_bins = as_number(given.get("--bins", "10"))
        return cls(alpha, family, n_bins)

    @classmethod
    def encoder_refusal(cls) -> str:
        return say(
            "The {model} model counts words, and cannot use an encoder. Choose another model, or "
            "drop --encoder.",
            model=cls.name,
        )

    @classmethod
    def refusal(cls, schema: Schema) -> str | None:
        if schema.encoder:
            return cls.encoder_refusal()
        for column in schema.bag_columns:
            if column.kind == "vector":
                return say(
                    "The {model} model cannot use the vectors in column {name!r}. Choose another "
                    "model, or leave the column out with --ignore.",
                    model=cls.name,
                    name=column.name,
                )
        return None

    def fit(self, examples: Examples, threads: int) -> "BayesModel":
        from nearbayes.models.bayes.model import BayesModel

        return BayesModel.fit(examples, self, threads)

    def fit_stream(self, stream: Stream, folder: Path | None) -> "BayesModel":
        from nearbayes.models.bayes.model import BayesModel

        return BayesModel.fit_stream(stream, self)

    def model_class(self, state: State, task: Task) -> type["BayesModel"]:
        from nearbayes.models.bayes.model import BayesModel

        return BayesModel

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

    def column_groups(self, n_numbers: int, n_categories: int, n_bags: int) -> list[ColumnGroup]:
        """The families that have any columns, in a fixed order. Each text is a group alone."""
        families = self.families(n_numbers)
        if n_bags and self.family in COUNTING:  # It was meant for the text, and not for an age.
            families = ("gaussian",) * n_numbers
        groups = []
        for family in FAMILIES:
            columns = [column for column, name in enumerate(families) if name == family]
            if columns:
                groups.append(ColumnGroup(family, family, columns))
        n_dense = n_numbers + n_categories
        if n_categories:
            groups.append(ColumnGroup("category", "category", list(range(n_numbers, n_dense))))
        for index in range(n_bags):
            family = self._bag_family(n_numbers + index)
            groups.append(ColumnGroup(f"bag{index}", family, [n_dense + index]))
        return groups

    def _bag_family(self, position: int) -> str:
        """Multinomial, unless another family for counts is named."""
        named = [self.family] if isinstance(self.family, str) else self.family[position:]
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


def _is_non_negative(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _checked_family(family: str | tuple[str, ...]) -> str | tuple[str, ...]:
    is_sequence = isinstance(family, list | tuple)
    names = family if is_sequence else [family]
    for name in names:
        if not isinstance(name, str) or name not in FAMILIES:
            raise InputError(
                say(
                    "family (--family) is {name!r}. Choose gaussian, bins, kde, multinomial, "
                    "complement or bernoulli.",
                    name=name,
                )
            )
    return tuple(family) if is_sequence else family


def _checked_priors(priors: tuple[float, ...] | None) -> tuple[float, ...] | None:
    if priors is None:
        return None
    if (
        not np.iterable(priors)
        or not all(map(_is_non_negative, priors))
        or not math.isclose(sum(priors), 1, abs_tol=1e-5)
    ):
        raise InputError(
            say(
                "priors is {priors!r}. Give a share of 0 or more for each class, with a sum of 1.",
                priors=priors,
            )
        )
    return tuple(map(float, priors))
