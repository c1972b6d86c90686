"""The naive Bayes model: a prior, and the statistics of each family of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_counts, require
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.summary.moments import LabelledCells, Moments, scatter_rows
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.bayes.bins import Bins
from nearbayes.models.bayes.categories import Categories
from nearbayes.models.bayes.columns import cells_of, columns_by_family
from nearbayes.models.bayes.cuts import Cuts
from nearbayes.models.bayes.description import BayesDescription
from nearbayes.models.bayes.explanation import BayesExplanation
from nearbayes.models.bayes.family import Family
from nearbayes.models.bayes.formula import formula_of
from nearbayes.models.bayes.gaussian import Gaussians
from nearbayes.models.bayes.kde import Densities
from nearbayes.models.bayes.posterior import Posterior
from nearbayes.models.bayes.settings import COUNTING, BayesSettings
from nearbayes.models.bayes.survey import Sketch, Survey
from nearbayes.models.bayes.tables import ColumnTable
from nearbayes.models.decision import DecisionRule
from nearbayes.models.description import DescriptionContext
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.formula import Formula
from nearbayes.models.protocol import Model, Opinion, Rehearsal, Stream
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.flags import Flag

if TYPE_CHECKING:
    from nearbayes.models.bayes.counts import Counts


@dataclass(frozen=True, eq=False)
class BayesModel(Model):
    settings: BayesSettings
    class_counts: np.ndarray  # the rows of each class, or the sum of their weights
    n_numbers: int
    levels: tuple[int, ...]
    families: dict[str, Family]  # those that have a column, in the order of `_columns`
    moments: Moments  # of every number column, whatever its family: the flags need their ranges
    n_bags: int = 0

    @classmethod
    def fit(cls, examples: Examples, settings: BayesSettings, threads: int = 1) -> "BayesModel":
        settings.check_priors(examples.n_classes)
        _check_frequencies(examples.weights)
        numbers = examples.rows.numbers
        survey = Survey.start(settings, numbers.shape[1]).completed(
            numbers, examples.weights, threads
        )
        return cls.of_part(examples, settings, survey.cuts, threads)

    @classmethod
    def fit_stream(cls, stream: Stream, settings: BayesSettings) -> "BayesModel":
        settings.check_priors(stream.shape.n_classes)
        survey, threads = Survey.start(settings, stream.shape.n_numbers), stream.runner.threads

        def sketch(part: Examples) -> Sketch:
            return survey.sketch(part.rows.numbers, part.weights)

        while not survey.finished:
            survey = survey.narrowed(stream.fold(say("Finding quantiles"), sketch, Sketch.merged))
        count = partial(cls.of_part, settings=settings, cuts=survey.cuts, threads=threads)
        return stream.fold(say("Counting"), count, cls.merged)

    @classmethod
    def of_part(
        cls, examples: Examples, settings: BayesSettings, cuts: Cuts, threads: int = 1
    ) -> "BayesModel":
        """The model of any share of the rows, even none, at a `Survey`'s cuts. Parts merge."""
        rows, weights, n_classes = examples.rows, examples.weights, examples.n_classes
        labels, class_counts = (
            np.ascontiguousarray(examples.labels, np.int32),
            examples.class_counts,
        )
        if len(labels) != len(rows) or len(class_counts) != n_classes:
            raise ValueError("The labels do not fit the rows or the classes.")
        if weights is None:
            weights = np.broadcast_to(1.0, len(rows))
        elif not weights.all():
            return cls.of_part(examples[weights > 0], settings, cuts, threads)
        n_numbers = rows.numbers.shape[1]
        families: dict[str, Family] = {}
        n_bags = len(rows.bags)
        for name, columns in columns_by_family(
            settings, n_numbers, len(rows.levels), n_bags
        ).items():
            labelled = LabelledCells(cells_of(rows, name, columns), labels, weights, n_classes)
            if name == "category":
                families[name] = Categories.of(labelled, rows.levels, settings.alpha, threads)
            elif name == "gaussian":
                families[name] = Gaussians.of(labelled, settings.ddof, threads)
            elif name == "bins":
                edges = tuple(cuts[at] for at in columns)
                families[name] = Bins.of(labelled, edges, settings.alpha, threads)
            elif name == "kde":
                families[name] = Densities.of(labelled, tuple(cuts[at] for at in columns), threads)
            else:
                from nearbayes.models.bayes.counts import Counts

                family = (
                    name
                    if name in COUNTING
                    else settings.bag_family(n_numbers, columns[0] - rows.n_dense)
                )
                families[name] = Counts.of(
                    labelled.cells, labels, weights, n_classes, family, settings.alpha
                )
        gaussians = families.get("gaussian")
        if isinstance(gaussians, Gaussians) and gaussians.moments.count.shape[1] == n_numbers:
            moments = gaussians.moments
        else:
            moments = Moments.of(LabelledCells(rows.numbers, labels, weights, n_classes), threads)
        return cls(settings, class_counts, n_numbers, rows.levels, families, moments, n_bags)

    def updated(self, examples: Examples, threads: int = 1) -> "BayesModel":
        """With these rows too, at the same cuts. New classes or levels need `recoded` first."""
        cuts, names = self.cuts, self.settings.families(self.n_numbers)
        if any(name in ("bins", "kde") and not len(g) for name, g in zip(names, cuts, strict=True)):
            notify(
                say(
                    "A bins or kde column did not vary in the first batch, which fixes its edges, "
                    "so it adds nothing. If it varies later, start partial_fit with a larger "
                    "batch."
                )
            )
        return self.merged(self.of_part(examples, self.settings, cuts, threads))

    def merged(self, other: "BayesModel") -> "BayesModel":
        """The model of both models' rows."""
        if self._layout != other._layout or not all(map(np.array_equal, self.cuts, other.cuts)):
            raise ValueError("Only models with the same settings, codes and cuts can be merged.")
        families = {name: own.merged(other.families[name]) for name, own in self.families.items()}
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
        families = {name: own.recoded(class_map, n_classes) for name, own in self.families.items()}
        if isinstance(categories := families.get("category"), Categories):
            maps = [np.asarray(places, np.intp) for places in level_maps]
            families["category"] = categories.with_levels(maps, levels)
        class_counts = scatter_rows(self.class_counts, class_map, n_classes)
        moments = self.moments.recoded(class_map, n_classes)
        return BayesModel(
            settings, class_counts, self.n_numbers, tuple(levels), families, moments, self.n_bags
        )

    @property
    def n_classes(self) -> int:
        return len(self.class_counts)

    @property
    def cuts(self) -> Cuts:
        cuts = [np.empty(0)] * self.n_numbers
        for name, family in self.families.items():
            if isinstance(family, Bins | Densities):
                for column, points in zip(self._columns[name], family.cuts, strict=True):
                    cuts[column] = points
        return tuple(cuts)

    @cached_property
    def prior(self) -> np.ndarray:
        """The complement family, where it stands alone, is defined without one."""
        alone = {getattr(own, "family", None) for own in self.families.values()} == {"complement"}
        shares = np.array(
            self.settings.priors or (np.sign(self.class_counts) if alone else self.class_counts)
        )
        return shares / shares.sum()

    @cached_property
    def log_prior(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.prior)

    def probabilities(self, rows: Rows, threads: int = 1) -> np.ndarray:
        self._check(rows)
        return self._posterior.probabilities(rows, threads)

    def terms(self, rows: Rows) -> np.ndarray:
        """Log likelihoods, (rows, columns, classes). A cell that adds nothing has zeros."""
        self._check(rows)
        terms = np.zeros((len(rows), rows.n_dense + self.n_bags, self.n_classes))
        for name, columns in self._columns.items():
            terms[:, columns] = self.families[name].terms(cells_of(rows, name, columns))
        return terms

    def log_probabilities(self, rows: Rows, threads: int = 1) -> np.ndarray:
        self._check(rows)
        return self._posterior.log_probabilities(rows, threads)

    def no_class_fits(self, rows: Rows) -> np.ndarray:
        """Which rows every class gives probability 0. They are answered with the prior."""
        self._check(rows)
        if self.settings.alpha > 0:
            return np.zeros(len(rows), bool)
        return self._posterior.no_class_fits(rows)

    def domain(self, threads: int) -> TrainingBounds:
        counts = self.level_counts(), [own.lexicon for own in self.bags]
        return TrainingBounds(
            TableSummary.from_counts(self.moments, self.class_counts.sum(), *counts)
        )

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        """A refit to a small sample of its rows would be far weaker, so it subtracts those instead.

        Number columns stay as they are: they have few parameters, and the table is large.
        """
        share = probes.class_counts.sum() / self.class_counts.sum()
        if share > 0.5:
            return super().rehearsal(probes, threads)
        some = probes[:: 1 if share <= 0.2 else 5]
        weights = np.ones(len(some)) if some.weights is None else some.weights
        families = dict(self.families)
        for at, (counts, bag) in enumerate(zip(self.bags, some.rows.bags, strict=True)):
            families[f"bag{at}"] = counts.without(bag, some.labels, weights)
        if isinstance(categories := families.get("category"), Categories):
            cells = LabelledCells(some.rows.codes, some.labels, weights, self.n_classes)
            families["category"] = categories.without(cells, threads)
        probabilities = replace(self, families=families).probabilities(some.rows, threads)
        return Rehearsal(some.labels, probabilities, some.weights)

    @property
    def bags(self) -> list["Counts"]:
        return [cast("Counts", self.families[f"bag{at}"]) for at in range(self.n_bags)]

    def level_counts(self) -> list[np.ndarray]:
        categories = self.families.get("category")
        tables = categories.counts if isinstance(categories, Categories) else ()
        return [table.sum(axis=0) for table in tables]

    def opinion(
        self, rows: Rows, domain: TrainingBounds, rule: DecisionRule | None, threads: int
    ) -> Opinion:
        ruled_out = Flag(
            "no_class_fits",
            self.no_class_fits(rows),
            lambda *_: say("every class is ruled out, so the answer is the prior."),
        )
        return Opinion(self.probabilities(rows, threads), flags=(ruled_out,))

    def explain(self, cases: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        return [
            BayesExplanation(c, self.log_prior, t, self) for c, t in zip(cases, self.terms(rows))
        ]

    def describe(self, subject: DescriptionContext) -> BayesDescription:
        return BayesDescription(self, subject)

    def formula(self) -> Formula:
        return formula_of(self.log_prior, self.tables(), self.n_numbers, self._posterior.precedence)

    def tables(self) -> list[ColumnTable]:
        """What was learned about each column, in the order of `Rows`."""
        tables: dict[int, ColumnTable] = {}
        for name, columns in self._columns.items():
            tables.update(zip(columns, self.families[name].tables(), strict=True))
        return [tables[column] for column in range(len(tables))]

    def state(self) -> State:
        own: State = {"class_counts": self.class_counts}
        own["moments"] = self.moments.state()
        return own | {name: family.state() for name, family in self.families.items()}

    @classmethod
    def restore(cls, state: State, shape: Shape, settings: BayesSettings) -> "BayesModel":
        n_numbers, levels, n_classes, bags = shape
        settings.check_priors(n_classes)
        class_counts = checked_counts(state, "class_counts", n_classes)
        require(0 < class_counts.sum() < np.inf, "its classes have no rows")
        families: dict[str, Family] = {}
        for name, columns in columns_by_family(settings, n_numbers, len(levels), len(bags)).items():
            saved, width = state[name], len(columns)
            if name == "category":
                families[name] = Categories.restore(saved, n_classes, levels, settings.alpha)
            elif name == "gaussian":
                families[name] = Gaussians.restore(saved, n_classes, width, settings.ddof)
            elif name == "bins":
                families[name] = Bins.restore(saved, n_classes, width, settings.alpha)
            elif name == "kde":
                families[name] = Densities.restore(saved, n_classes, width)
            else:
                from nearbayes.models.bayes.counts import Counts

                at = columns[0] - n_numbers - len(levels)
                family, width = (name, width) if at < 0 else (settings.bag_family(n_numbers, at), 0)
                families[name] = Counts.restore(saved, n_classes, family, settings.alpha, width)
        moments = Moments.restore(state["moments"], n_classes, n_numbers)
        return cls(settings, class_counts, n_numbers, tuple(levels), families, moments, len(bags))

    def _check(self, rows: Rows) -> None:
        """Kernels do not check bounds."""
        shape = rows.numbers.shape[1], rows.codes.shape[1], rows.levels
        if shape != (self.n_numbers, len(self.levels), self.levels):
            raise ValueError("The rows were not encoded for this model.")

    @property
    def _layout(self) -> tuple[object, ...]:
        return self.settings, self.n_classes, self.n_numbers, self.levels

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        return columns_by_family(self.settings, self.n_numbers, len(self.levels), self.n_bags)

    @cached_property
    def _posterior(self) -> Posterior:
        # A tie goes by prior, then by training rows, then by code. Rounding hides the order in
        # which weights were added up.
        shares = self.class_counts / self.class_counts.sum()
        precedence = np.lexsort((-shares.round(12), -self.prior.round(12)))
        return Posterior(self.families, self._columns, self.log_prior, precedence)


def _check_frequencies(weights: np.ndarray | None) -> None:
    """Shares are swamped by the smoothing, and a survey's weights pass for millions of rows."""
    if weights is None or not len(weights) or not (weights % 1).any():
        return
    if not 0.5 <= (mean := weights.mean()) <= 10:
        notify(
            say(
                "Naive Bayes reads weights as frequencies, so these {rows:,} rows count as "
                "{total:,.4g}. If they only say how rows compare, divide them by their mean.",
                rows=len(weights),
                total=mean * len(weights),
            )
        )
