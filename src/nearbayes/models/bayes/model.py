"""Naive Bayes: log P(class | row) = log prior + the columns' log likelihoods - a constant.

The model is nothing but sufficient statistics, held by one family for each group of columns. So the
models of several parts of a table merge into the model of the whole, which is how streaming and
`partial_fit` work.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, cast

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.fields import Array, Format, Known, Shared, decode, encode
from nearbayes.core.messages import say
from nearbayes.core.state import State, require
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.summary.moments import LabelledCells, Moments, scatter_rows
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.bayes.categorical import BinnedFamily, CategoricalFamily
from nearbayes.models.bayes.description import BayesDescription
from nearbayes.models.bayes.explanation import BayesExplanation
from nearbayes.models.bayes.family import Distribution, Family
from nearbayes.models.bayes.formula import formula_of
from nearbayes.models.bayes.gaussian import GaussianFamily
from nearbayes.models.bayes.kde import KernelDensityFamily
from nearbayes.models.bayes.posterior import Posterior
from nearbayes.models.bayes.quantiles import CutPoints, Histograms, QuantileSearch, merge_histograms
from nearbayes.models.bayes.settings import COUNTING, BayesSettings, ColumnGroup
from nearbayes.models.decision import DecisionRule
from nearbayes.models.description import DescriptionContext
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.formula import Formula
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model, ModelFlag, Predictions, Stream

if TYPE_CHECKING:
    from nearbayes.models.bayes.counts import CountFamily

_MAX_HELD_OUT_SHARE = 0.2  # of the training rows, when their counts are subtracted


def _family_class(family: str) -> Any:
    if family in COUNTING:
        from nearbayes.models.bayes.counts import CountFamily  # It needs SciPy.

        return CountFamily
    return {
        "gaussian": GaussianFamily,
        "bins": BinnedFamily,
        "kde": KernelDensityFamily,
        "category": CategoricalFamily,
    }[family]


class _SavedFamilies(Format):
    """The settings say which families there are, and which columns each has."""

    def encode(self, value: dict[str, Family], kind: Any) -> State:
        return {key: encode(family) for key, family in value.items()}

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> dict[str, Family]:
        families = {}
        for group in known.settings.column_groups(known.n_numbers, len(known.levels), known.n_bags):
            context = known | {
                "n_family_columns": len(group.columns),
                "variant": group.family,
                "is_dense": group.columns[0] < known.n_numbers,
            }
            families[group.key] = decode(_family_class(group.family), saved[group.key], context)
        return families


@dataclass(frozen=True, eq=False)
class BayesModel(Model):
    settings: Annotated[BayesSettings, Shared()]
    class_counts: Annotated[np.ndarray, Array(float, "n_classes", low=0)]
    n_numbers: Annotated[int, Shared()]
    levels: Annotated[tuple[int, ...], Shared()]  # how many each category column has
    n_bags: Annotated[int, Shared("n_texts")]
    families: Annotated[dict[str, Family], _SavedFamilies()]  # by `ColumnGroup.key`
    moments: Moments  # of every number column, whatever its family, for `summary`

    def validate(self, known: Known) -> None:
        self.settings.check_priors(self.n_classes)
        require(0 < self.class_counts.sum() < np.inf, "its classes have no rows")
        shape = (self.n_classes, self.n_numbers)
        require(self.moments.count.shape == shape, "its moments have the wrong shape")

    # Fitting

    @classmethod
    def fit(cls, examples: Examples, settings: BayesSettings, threads: int = 1) -> "BayesModel":
        settings.check_priors(examples.n_classes)
        _warn_unless_frequencies(examples.weights)
        numbers = examples.rows.numbers
        search = QuantileSearch.start(settings, numbers.shape[1])
        search = search.completed(numbers, examples.weights, threads)
        return cls.of_part(examples, settings, search.cut_points, threads)

    @classmethod
    def fit_stream(cls, stream: Stream, settings: BayesSettings) -> "BayesModel":
        settings.check_priors(stream.shape.n_outputs)
        search = QuantileSearch.start(settings, stream.shape.n_numbers)

        def histograms(part: Examples) -> Histograms:
            return search.histograms(part.rows.numbers, part.weights)

        while not search.finished:
            merged = stream.map_reduce(say("Finding quantiles"), histograms, merge_histograms)
            search = search.narrowed(merged)
        threads = stream.runner.threads
        fit = partial(cls.of_part, settings=settings, cut_points=search.cut_points, threads=threads)
        return stream.map_reduce(say("Counting"), fit, cls.merged)

    @classmethod
    def of_part(
        cls, examples: Examples, settings: BayesSettings, cut_points: CutPoints, threads: int = 1
    ) -> "BayesModel":
        """The model of any share of the rows, even none, at cut points that all parts share."""
        class_counts = examples.class_counts
        if len(examples.labels) != len(examples.rows) or len(class_counts) != examples.n_classes:
            raise ValueError("The labels do not fit the rows or the classes.")
        if examples.weights is not None and not examples.weights.all():
            return cls.of_part(examples[examples.weights > 0], settings, cut_points, threads)
        rows = examples.rows
        n_numbers = rows.numbers.shape[1]
        families = {
            group.key: _fit_family(group, examples, settings, cut_points, threads)
            for group in settings.column_groups(n_numbers, len(rows.levels), len(rows.bags))
        }
        gaussians = families.get("gaussian")
        if isinstance(gaussians, GaussianFamily) and gaussians.moments.count.shape[1] == n_numbers:
            moments = gaussians.moments
        else:
            moments = Moments.of(_labelled(rows.numbers, examples), threads)
        return cls(
            settings, class_counts, n_numbers, rows.levels, len(rows.bags), families, moments
        )

    def updated(self, examples: Examples, threads: int = 1) -> "BayesModel":
        """With these rows too, at the same cut points. New classes or levels need `recoded`."""
        cut_points = self.cut_points
        columns = zip(self.settings.families(self.n_numbers), cut_points, strict=True)
        if any(family in ("bins", "kde") and not len(points) for family, points in columns):
            notify(
                say(
                    "A bins or kde column was constant in the first batch, which fixes its bin "
                    "edges, so it has no effect. If it varies later, start partial_fit with a "
                    "larger batch."
                )
            )
        return self.merged(self.of_part(examples, self.settings, cut_points, threads))

    def merged(self, other: "BayesModel") -> "BayesModel":
        """The model of both models' rows."""
        same_cut_points = all(map(np.array_equal, self.cut_points, other.cut_points))
        if self._layout != other._layout or not same_cut_points:
            raise ValueError("Only models with the same settings, codes and cuts can be merged.")
        families = {
            key: family.merged(other.families[key]) for key, family in self.families.items()
        }
        class_counts = self.class_counts + other.class_counts
        moments = self.moments.merged(other.moments)
        return replace(self, class_counts=class_counts, families=families, moments=moments)

    def recoded(
        self,
        class_map: np.ndarray,
        n_classes: int,
        level_maps: Sequence[np.ndarray],
        levels: tuple[int, ...],
        priors: tuple[float, ...] | None = None,
    ) -> "BayesModel":
        """Make room for new classes and levels. Each map gives the new code of every old one.

        `priors`, by new class code, replace the model's, which would give a new class none.
        """
        class_map = np.asarray(class_map, np.intp)
        if priors is None and self.settings.priors is not None:
            priors = tuple(scatter_rows(np.array(self.settings.priors), class_map, n_classes))
        settings = replace(self.settings, priors=priors)
        settings.check_priors(n_classes)
        families = {
            key: family.recoded(class_map, n_classes) for key, family in self.families.items()
        }
        categorical = families.get("category")
        if isinstance(categorical, CategoricalFamily):
            level_maps = [np.asarray(level_map, np.intp) for level_map in level_maps]
            families["category"] = categorical.with_levels(level_maps, levels)
        return replace(
            self,
            settings=settings,
            class_counts=scatter_rows(self.class_counts, class_map, n_classes),
            levels=tuple(levels),
            families=families,
            moments=self.moments.recoded(class_map, n_classes),
        )

    def out_of_fold(self, sample: Examples, threads: int) -> OutOfFold[Any] | None:
        """A refit to a small sample would be far weaker, so this subtracts the sample's counts.

        Number columns stay as they are: they have few parameters, and the table is large.
        """
        share = sample.class_counts.sum() / self.class_counts.sum()
        if share > 0.5:
            return super().out_of_fold(sample, threads)
        validation = sample if share <= _MAX_HELD_OUT_SHARE else sample[::5]
        rows = validation.rows
        labelled = _labelled(rows.codes, validation)
        families = dict(self.families)
        for index, (family, bag) in enumerate(zip(self.bags, rows.bags, strict=True)):
            families[f"bag{index}"] = family.without(bag, labelled.labels, labelled.weights)
        categorical = families.get("category")
        if isinstance(categorical, CategoricalFamily):
            families["category"] = categorical.without(labelled, threads)
        probabilities = replace(self, families=families).responses(rows, threads)
        return OutOfFold.of_responses(validation, probabilities)

    # What it learned

    @property
    def n_classes(self) -> int:
        return len(self.class_counts)

    @cached_property
    def prior(self) -> np.ndarray:
        if self.settings.priors:
            weights = np.array(self.settings.priors)
        elif {group.family for group in self._groups} == {"complement"}:
            weights = np.sign(self.class_counts)  # Complement naive Bayes is defined with no prior.
        else:
            weights = self.class_counts
        return weights / weights.sum()

    @cached_property
    def log_prior(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.prior)

    @property
    def precedence(self) -> np.ndarray:
        """By prior, and then as for any model."""
        commonest_first = super().precedence
        return commonest_first[np.argsort(-self.prior.round(12)[commonest_first], kind="stable")]

    @property
    def cut_points(self) -> CutPoints:
        by_column = [np.empty(0)] * self.n_numbers
        for group in self._groups:
            family = self.families[group.key]
            if isinstance(family, BinnedFamily | KernelDensityFamily):
                for column, points in zip(group.columns, family.cut_points, strict=True):
                    by_column[column] = points
        return tuple(by_column)

    @property
    def bags(self) -> list["CountFamily"]:
        """The family of each text column."""
        return [cast("CountFamily", self.families[f"bag{index}"]) for index in range(self.n_bags)]

    def distributions(self) -> list[Distribution]:
        """Of each column, in the order of `Rows`."""
        by_column: dict[int, Distribution] = {}
        for group in self._groups:
            distributions = self.families[group.key].distributions()
            by_column.update(zip(group.columns, distributions, strict=True))
        return [by_column[column] for column in range(len(by_column))]

    @property
    def summary(self) -> TableSummary:
        """Of the training rows. All this is counted already, so the monitor needs no pass."""
        categorical = self.families.get("category")
        level_counts = []
        if isinstance(categorical, CategoricalFamily):
            level_counts = [counts.sum(axis=0) for counts in categorical.counts_by_column]
        vocabularies = [family.vocabulary for family in self.bags]
        n_rows = self.class_counts.sum()
        return TableSummary.from_counts(self.moments, n_rows, level_counts, vocabularies)

    def describe(self, context: DescriptionContext) -> BayesDescription:
        return BayesDescription(self, context)

    def formula(self) -> Formula:
        return formula_of(self.log_prior, self.distributions(), self.n_numbers, self.precedence)

    # Predicting

    def scores(self, rows: Rows, threads: int = 1) -> np.ndarray:
        self._check_shape(rows)
        return self._posterior.scores(rows, threads)

    def responses(self, rows: Rows, threads: int = 1) -> np.ndarray:
        self._check_shape(rows)
        return self._posterior.probabilities(rows, threads)

    def log_probabilities(self, rows: Rows, threads: int = 1) -> np.ndarray:
        self._check_shape(rows)
        return self._posterior.log_probabilities(rows, threads)

    def predict(self, rows: Rows, rule: DecisionRule | None, threads: int) -> Predictions:
        flag = ModelFlag(
            "no_class_fits",
            self.no_class_fits(rows),
            lambda: say("every class has probability 0 for this row, so the priors are used."),
        )
        return Predictions(self.responses(rows, threads), (flag,))

    def no_class_fits(self, rows: Rows) -> np.ndarray:
        """Which rows have likelihood 0 in every class. That takes `alpha` = 0."""
        self._check_shape(rows)
        if self.settings.alpha > 0:
            return np.zeros(len(rows), bool)
        return self._posterior.no_class_fits(rows)

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        """(rows, columns, classes). A cell that has no effect has zeros."""
        self._check_shape(rows)
        logs = np.zeros((len(rows), rows.n_dense + self.n_bags, self.n_classes))
        for group in self._groups:
            logs[:, group.columns] = self.families[group.key].log_likelihoods(group.cells(rows))
        return logs

    def column_contributions(self, rows: Rows, threads: int) -> np.ndarray:
        return self.log_likelihoods(rows)

    def explain(self, instances: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        return [
            BayesExplanation(instance, self.log_prior, contributions, self)
            for instance, contributions in zip(instances, self.log_likelihoods(rows), strict=True)
        ]

    def _check_shape(self, rows: Rows) -> None:
        """Kernels do not check bounds."""
        shape = (rows.numbers.shape[1], rows.codes.shape[1], rows.levels)
        if shape != (self.n_numbers, len(self.levels), self.levels):
            raise ValueError("The rows were not encoded for this model.")

    @property
    def _layout(self) -> tuple[object, ...]:
        return self.settings, self.n_classes, self.n_numbers, self.levels

    @cached_property
    def _groups(self) -> list[ColumnGroup]:
        return self.settings.column_groups(self.n_numbers, len(self.levels), self.n_bags)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.families, self._groups, self.log_prior, self.precedence)


def _labelled(cells: np.ndarray, examples: Examples) -> LabelledCells:
    labels = np.ascontiguousarray(examples.labels, np.int32)
    weights = np.broadcast_to(1.0, len(labels)) if examples.weights is None else examples.weights
    return LabelledCells(cells, labels, weights, examples.n_classes)


def _fit_family(
    group: ColumnGroup,
    examples: Examples,
    settings: BayesSettings,
    cut_points: CutPoints,
    threads: int,
) -> Family:
    labelled = _labelled(group.cells(examples.rows), examples)
    if group.family == "gaussian":
        return GaussianFamily.of(labelled, settings.ddof, threads)
    if group.family == "category":
        return CategoricalFamily.of(labelled, examples.rows.levels, settings.alpha, threads)
    if group.family in COUNTING:
        return _family_class(group.family).of(labelled, group.family, settings.alpha)
    points = [cut_points[column] for column in group.columns]
    if group.family == "bins":
        return BinnedFamily.of(labelled, points, settings.alpha, threads)
    return KernelDensityFamily.of(labelled, points, threads)


def _warn_unless_frequencies(weights: np.ndarray | None) -> None:
    """Weights that sum to 1 are swamped by the smoothing, and a survey's pass for millions."""
    if weights is None or not len(weights) or not (weights % 1).any():
        return
    if not 0.5 <= weights.mean() <= 10:
        notify(
            say(
                "Naive Bayes reads weights as frequencies, so these {rows:,} rows count as "
                "{total:,.4g}. If they only say how rows compare, divide them by their mean.",
                rows=len(weights),
                total=weights.sum(),
            )
        )
