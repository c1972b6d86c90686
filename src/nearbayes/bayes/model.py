"""The naive Bayes model: a prior, and the statistics of each family of columns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.bayes.bins import Bins
from nearbayes.bayes.categories import Categories
from nearbayes.bayes.columns import cells_of, columns_by_family
from nearbayes.bayes.family import Batch, Family, checked_counts, placed
from nearbayes.bayes.gaussian import Gaussians
from nearbayes.bayes.grids import Grids
from nearbayes.bayes.kde import Densities
from nearbayes.bayes.moments import Moments
from nearbayes.bayes.posterior import Posterior
from nearbayes.bayes.settings import BayesSettings
from nearbayes.bayes.survey import Survey
from nearbayes.bayes.tables import ColumnTable
from nearbayes.errors import notify
from nearbayes.state import State, require
from nearbayes.table.rows import Rows

__all__ = ["BayesModel", "BayesSettings"]


@dataclass(frozen=True, eq=False)
class BayesModel:
    settings: BayesSettings
    class_weights: np.ndarray  # the rows of each class, or the sum of their weights
    n_numbers: int
    levels: tuple[int, ...]
    families: dict[str, Family]  # those that have a column, in the order of `_columns`
    moments: Moments  # of every number column, whatever its family: the flags need their ranges

    @classmethod
    def fit(
        cls,
        rows: Rows,
        labels: np.ndarray,
        n_classes: int,
        settings: BayesSettings,
        threads: int = 1,
        weights: np.ndarray | None = None,
    ) -> "BayesModel":
        settings.check_priors(n_classes)
        survey = Survey.start(settings, rows.numbers.shape[1])
        grids = survey.completed(rows.numbers, weights, threads).grids
        return cls.of_part(rows, labels, n_classes, settings, grids, threads, weights)

    @classmethod
    def of_part(
        cls,
        rows: Rows,
        labels: np.ndarray,
        n_classes: int,
        settings: BayesSettings,
        grids: Grids,
        threads: int = 1,
        weights: np.ndarray | None = None,
    ) -> "BayesModel":
        """The model of any share of the rows, even none, on a `Survey`'s grids. Parts merge."""
        labels = np.ascontiguousarray(labels, np.int32)
        class_weights = np.bincount(labels, weights, n_classes).astype(np.float64)
        if len(labels) != len(rows) or len(class_weights) != n_classes:
            raise ValueError("The labels do not fit the rows or the classes.")
        if weights is None:
            weights = np.broadcast_to(1.0, len(rows))
        elif not weights.all():
            kept = weights > 0
            rows, labels, weights = rows[kept], labels[kept], weights[kept]
        n_numbers = rows.numbers.shape[1]
        families: dict[str, Family] = {}
        for name, columns in columns_by_family(settings, n_numbers, len(rows.levels)).items():
            batch = Batch(cells_of(rows, name, columns), labels, weights, n_classes)
            if name == "category":
                families[name] = Categories.of(batch, rows.levels, settings.alpha, threads)
            elif name == "gaussian":
                families[name] = Gaussians.of(batch, settings.ddof, threads)
            elif name == "bins":
                edges = tuple(grids[at] for at in columns)
                families[name] = Bins.of(batch, edges, settings.alpha, threads)
            else:
                families[name] = Densities.of(batch, tuple(grids[at] for at in columns), threads)
        gaussians = families.get("gaussian")
        if isinstance(gaussians, Gaussians) and gaussians.moments.count.shape[1] == n_numbers:
            moments = gaussians.moments
        else:
            moments = Moments.of(Batch(rows.numbers, labels, weights, n_classes), threads)
        return cls(settings, class_weights, n_numbers, rows.levels, families, moments)

    def updated(
        self,
        rows: Rows,
        labels: np.ndarray,
        threads: int = 1,
        weights: np.ndarray | None = None,
    ) -> "BayesModel":
        """With these rows too, on the same grids. New classes or levels need `recoded` first."""
        grids, names = self.grids, self.settings.families(self.n_numbers)
        if any(name != "gaussian" and not len(g) for name, g in zip(names, grids, strict=True)):
            notify(
                "A bins or kde column did not vary in the first batch, which fixes its edges, so "
                "it adds nothing. If it varies later, start partial_fit with a larger batch."
            )
        part = self.of_part(rows, labels, self.n_classes, self.settings, grids, threads, weights)
        return self.merged(part)

    def merged(self, other: "BayesModel") -> "BayesModel":
        """The model of both models' rows."""
        if self._layout != other._layout or not all(map(np.array_equal, self.grids, other.grids)):
            raise ValueError("Only models with the same settings, codes and grids can be merged.")
        families = {name: own.merged(other.families[name]) for name, own in self.families.items()}
        class_weights = self.class_weights + other.class_weights
        moments = self.moments.merged(other.moments)
        return replace(self, class_weights=class_weights, families=families, moments=moments)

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
            priors = tuple(placed(np.array(self.settings.priors), class_map, n_classes))
        settings = replace(self.settings, priors=priors)
        settings.check_priors(n_classes)
        families = {name: own.recoded(class_map, n_classes) for name, own in self.families.items()}
        if isinstance(categories := families.get("category"), Categories):
            maps = [np.asarray(places, np.intp) for places in level_maps]
            families["category"] = categories.with_levels(maps, levels)
        class_weights = placed(self.class_weights, class_map, n_classes)
        moments = self.moments.recoded(class_map, n_classes)
        return BayesModel(settings, class_weights, self.n_numbers, tuple(levels), families, moments)

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    @property
    def filled_cells(self) -> float:
        """In training, not counting the category columns of one value."""
        categories = self.families.get("category")
        tables = categories.counts if isinstance(categories, Categories) else ()
        return self.moments.count.sum() + sum(t.sum() for t in tables if t.shape[1] > 1)

    @property
    def grids(self) -> Grids:
        grids = [np.empty(0)] * self.n_numbers
        for name, family in self.families.items():
            if isinstance(family, Bins | Densities):
                for column, grid in zip(self._columns[name], family.grids, strict=True):
                    grids[column] = grid
        return tuple(grids)

    @cached_property
    def prior(self) -> np.ndarray:
        shares = np.array(self.settings.priors or self.class_weights)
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
        terms = np.zeros((len(rows), self.n_numbers + len(self.levels), self.n_classes))
        for name, columns in self._columns.items():
            terms[:, columns] = self.families[name].terms(cells_of(rows, name, columns))
        return terms

    def no_class_fits(self, rows: Rows) -> np.ndarray:
        """Which rows every class gives probability 0. They are answered with the prior."""
        self._check(rows)
        if self.settings.alpha > 0:
            return np.zeros(len(rows), bool)
        return self._posterior.no_class_fits(rows)

    def tables(self) -> list[ColumnTable]:
        """What was learned about each column, in the order of `Rows`."""
        tables: dict[int, ColumnTable] = {}
        for name, columns in self._columns.items():
            tables.update(zip(columns, self.families[name].tables(), strict=True))
        return [tables[column] for column in range(len(tables))]

    def state(self) -> State:
        own: State = {"settings": asdict(self.settings), "class_weights": self.class_weights}
        own["moments"] = self.moments.state()
        return own | {name: family.state() for name, family in self.families.items()}

    @classmethod
    def restore(
        cls, state: State, n_numbers: int, levels: tuple[int, ...], n_classes: int
    ) -> "BayesModel":
        settings = BayesSettings(**state["settings"])
        settings.check_priors(n_classes)
        class_weights = checked_counts(state, "class_weights", n_classes)
        require(0 < class_weights.sum() < np.inf, "its classes have no rows")
        families: dict[str, Family] = {}
        for name, columns in columns_by_family(settings, n_numbers, len(levels)).items():
            saved, width = state[name], len(columns)
            if name == "category":
                families[name] = Categories.restore(saved, n_classes, levels, settings.alpha)
            elif name == "gaussian":
                families[name] = Gaussians.restore(saved, n_classes, width, settings.ddof)
            elif name == "bins":
                families[name] = Bins.restore(saved, n_classes, width, settings.alpha)
            else:
                families[name] = Densities.restore(saved, n_classes, width)
        moments = Moments.restore(state["moments"], n_classes, n_numbers)
        return cls(settings, class_weights, n_numbers, tuple(levels), families, moments)

    def _check(self, rows: Rows) -> None:
        """Kernels do not check bounds."""
        shape = rows.numbers.shape[1], rows.codes.shape[1], rows.levels
        if shape != (self.n_numbers, len(self.levels), self.levels):
            raise ValueError("The rows were not encoded for this model.")

    @property
    def _layout(self) -> tuple[Any, ...]:
        return self.settings, self.n_classes, self.n_numbers, self.levels

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        return columns_by_family(self.settings, self.n_numbers, len(self.levels))

    @cached_property
    def _posterior(self) -> Posterior:
        # A tie goes by prior, then by training rows, then by code. Rounding hides the order in
        # which weights were added up.
        shares = self.class_weights / self.class_weights.sum()
        precedence = np.lexsort((-shares.round(12), -self.prior.round(12)))
        return Posterior(self.families, self._columns, self.log_prior, precedence)
