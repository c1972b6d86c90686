"""The naive Bayes model: a prior, and the statistics of each family of columns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.bayes.bins import Bins
from nearbayes.bayes.categories import Categories
from nearbayes.bayes.family import Batch, Family, checked_counts, placed
from nearbayes.bayes.gaussian import Gaussians
from nearbayes.bayes.grids import Grids
from nearbayes.bayes.kde import Densities
from nearbayes.bayes.posterior import softmax
from nearbayes.bayes.settings import FAMILIES, BayesSettings
from nearbayes.bayes.survey import Survey
from nearbayes.bayes.tables import ColumnTable
from nearbayes.errors import InputError, notify
from nearbayes.state import State, require
from nearbayes.table.rows import Rows
from nearbayes.threads import map_chunks

__all__ = ["BayesModel", "BayesSettings"]

_FAR = -1e5  # Below this, rounding in a score nears the margin for ties.
_CHUNK_TERMS = 1 << 18  # for steps that hold every term of every row


@dataclass(frozen=True, eq=False)
class BayesModel:
    settings: BayesSettings
    class_weights: np.ndarray  # the rows of each class, or the sum of their weights
    n_numbers: int
    levels: tuple[int, ...]
    families: dict[str, Family]  # those that have a column, in the order of `_columns`

    @classmethod
    def fit(
        cls,
        rows: Rows,
        labels: np.ndarray,
        n_classes: int,
        settings: BayesSettings,
        threads: int = 1,
        sample_weight: np.ndarray | None = None,
    ) -> "BayesModel":
        weights = checked_weights(sample_weight, len(rows))
        if weights is not None and not weights.any():
            raise InputError("Every sample_weight is zero. Give some row a weight above zero.")
        _check_priors(settings, n_classes)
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
        sample_weight: np.ndarray | None = None,
    ) -> "BayesModel":
        """The model of any share of the rows, even none, on a `Survey`'s grids. Parts merge."""
        labels = np.ascontiguousarray(labels, np.int32)
        weights = checked_weights(sample_weight, len(rows))
        class_weights = np.bincount(labels, weights, n_classes).astype(np.float64)
        if len(labels) != len(rows) or len(class_weights) != n_classes:
            raise ValueError("The labels do not fit the rows or the classes.")
        if weights is None:
            weights = np.ones(len(rows))
        elif not weights.all():
            kept = weights > 0
            rows, labels, weights = rows[kept], labels[kept], weights[kept]
        n_numbers = rows.numbers.shape[1]
        families: dict[str, Family] = {}
        for name, columns in _columns(settings, n_numbers, rows.levels).items():
            batch = Batch(_cells(rows, name, columns), labels, weights, n_classes)
            if name == "category":
                families[name] = Categories.of(batch, rows.levels, settings.alpha, threads)
            elif name == "gaussian":
                families[name] = Gaussians.of(batch, settings.ddof, threads)
            elif name == "bins":
                edges = tuple(grids[at] for at in columns)
                families[name] = Bins.of(batch, edges, settings.alpha, threads)
            else:
                families[name] = Densities.of(batch, tuple(grids[at] for at in columns), threads)
        return cls(settings, class_weights, n_numbers, rows.levels, families)

    def updated(
        self,
        rows: Rows,
        labels: np.ndarray,
        threads: int = 1,
        sample_weight: np.ndarray | None = None,
    ) -> "BayesModel":
        """With these rows too, on the same grids. New classes or levels need `recoded` first."""
        grids, names = self.grids, self.settings.families(self.n_numbers)
        if any(name != "gaussian" and not len(g) for name, g in zip(names, grids, strict=True)):
            notify(
                "A bins or kde column did not vary in the first batch, which fixes its edges, so "
                "it adds nothing. If it varies later, start partial_fit with a larger batch."
            )
        part = self.of_part(
            rows, labels, self.n_classes, self.settings, grids, threads, sample_weight
        )
        return self.merged(part)

    def merged(self, other: "BayesModel") -> "BayesModel":
        """The model of both models' rows."""
        if self._layout != other._layout or not all(map(np.array_equal, self.grids, other.grids)):
            raise ValueError("Only models with the same settings, codes and grids can be merged.")
        families = {name: own.merged(other.families[name]) for name, own in self.families.items()}
        class_weights = self.class_weights + other.class_weights
        return replace(self, class_weights=class_weights, families=families)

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
        _check_priors(settings, n_classes)
        families = {name: own.recoded(class_map, n_classes) for name, own in self.families.items()}
        if isinstance(categories := families.get("category"), Categories):
            maps = [np.asarray(places, np.intp) for places in level_maps]
            families["category"] = categories.with_levels(maps, levels)
        class_weights = placed(self.class_weights, class_map, n_classes)
        return BayesModel(settings, class_weights, self.n_numbers, tuple(levels), families)

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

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
        terms_per_row = (self.n_numbers + len(self.levels) + 1) * self.n_classes
        compiled = kernels.worth_loading(3e-9 * len(rows) * terms_per_row)
        size = (1 << 15) // self.n_classes if compiled else _CHUNK_TERMS // terms_per_row
        result = np.empty((len(rows), self.n_classes))

        def answer(chunk: slice) -> None:
            softmax(self._scores(rows[chunk], compiled), self._precedence, result[chunk])

        map_chunks(answer, len(rows), max(size, 16), threads, "Predicting")
        return result

    def terms(self, rows: Rows) -> np.ndarray:
        """Log likelihoods, (rows, columns, classes). A cell that adds nothing has zeros."""
        self._check(rows)
        terms = np.zeros((len(rows), self.n_numbers + len(self.levels), self.n_classes))
        for name, columns in self._columns.items():
            terms[:, columns] = self.families[name].terms(_cells(rows, name, columns))
        return terms

    def no_class_fits(self, rows: Rows) -> np.ndarray:
        """Which rows every class gives probability 0. They are answered with the prior."""
        self._check(rows)
        if self.settings.alpha > 0:
            return np.zeros(len(rows), bool)

        def test(chunk: slice) -> np.ndarray:
            return np.isneginf(self._scores_but_gaussian(rows[chunk], False)).all(axis=0)

        return np.concatenate(map_chunks(test, len(rows), self._careful_rows, 1, "Checking"))

    def tables(self) -> list[ColumnTable]:
        """What was learned about each column, in the order of `Rows`."""
        tables: dict[int, ColumnTable] = {}
        for name, columns in self._columns.items():
            tables.update(zip(columns, self.families[name].tables(), strict=True))
        return [tables[column] for column in range(len(tables))]

    def state(self) -> State:
        own: State = {"settings": asdict(self.settings), "class_weights": self.class_weights}
        return own | {name: family.state() for name, family in self.families.items()}

    @classmethod
    def restore(
        cls, state: State, n_numbers: int, levels: tuple[int, ...], n_classes: int
    ) -> "BayesModel":
        settings = BayesSettings(**state["settings"])
        _check_priors(settings, n_classes)
        class_weights = checked_counts(state, "class_weights", n_classes)
        require(0 < class_weights.sum() < np.inf, "its classes have no rows")
        families: dict[str, Family] = {}
        for name, columns in _columns(settings, n_numbers, levels).items():
            saved, width = state[name], len(columns)
            if name == "category":
                families[name] = Categories.restore(saved, n_classes, levels, settings.alpha)
            elif name == "gaussian":
                families[name] = Gaussians.restore(saved, n_classes, width, settings.ddof)
            elif name == "bins":
                families[name] = Bins.restore(saved, n_classes, width, settings.alpha)
            else:
                families[name] = Densities.restore(saved, n_classes, width)
        return cls(settings, class_weights, n_numbers, tuple(levels), families)

    def _scores(self, rows: Rows, compiled: bool) -> np.ndarray:
        """(classes, rows). Each row has a finite largest score, and no NaN."""
        others = self._scores_but_gaussian(rows, compiled)
        scores = others
        if isinstance(gaussians := self.families.get("gaussian"), Gaussians):
            cells = _cells(rows, "gaussian", self._columns["gaussian"])
            scores = gaussians.scores(cells, compiled)
            scores += others
            far = np.flatnonzero(~(scores.max(axis=0) > _FAR))
            for start in range(0, len(far), self._careful_rows):
                some = far[start : start + self._careful_rows]
                scores[:, some] = gaussians.far_scores(cells[some], others[:, some])
        if self.settings.alpha == 0:
            scores[:, np.isneginf(others).all(axis=0)] = self.log_prior[:, None]
        return scores

    def _scores_but_gaussian(self, rows: Rows, compiled: bool) -> np.ndarray:
        scores = np.empty((self.n_classes, len(rows)))
        scores[:] = self.log_prior[:, None]
        for name, columns in self._columns.items():
            if name != "gaussian":
                scores += self.families[name].scores(_cells(rows, name, columns), compiled)
        return scores

    def _check(self, rows: Rows) -> None:
        """Kernels do not check bounds."""
        shape = rows.numbers.shape[1], rows.codes.shape[1], rows.levels
        if shape != (self.n_numbers, len(self.levels), self.levels):
            raise ValueError("The rows were not encoded for this model.")

    @property
    def _layout(self) -> tuple[Any, ...]:
        return self.settings, self.n_classes, self.n_numbers, self.levels

    @property
    def _careful_rows(self) -> int:
        return max(1, _CHUNK_TERMS // ((self.n_numbers + len(self.levels) + 1) * self.n_classes))

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        return _columns(self.settings, self.n_numbers, self.levels)

    @cached_property
    def _precedence(self) -> np.ndarray:
        """The classes in the order that wins a tie: by prior, by training rows, then by code."""
        shares = self.class_weights / self.class_weights.sum()
        return np.lexsort((-shares.round(12), -self.prior.round(12)))


def checked_weights(sample_weight: np.ndarray | None, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    advice = f"Give one number of 0 or more for each of the {n_rows:,} rows."
    try:
        weights = np.asarray(sample_weight, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight is not all numbers. {advice}") from error
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}. {advice}")
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < 1e290)))):
        raise InputError(f"sample_weight is {weights[bad[0]]} in row {bad[0]}. {advice}")
    return weights


def _check_priors(settings: BayesSettings, n_classes: int) -> None:
    if settings.priors is not None and len(settings.priors) != n_classes:
        raise InputError(
            f"priors has {len(settings.priors)} entries, for {n_classes} classes. "
            "Give one for each class, in sorted order."
        )


def _columns(
    settings: BayesSettings, n_numbers: int, levels: tuple[int, ...]
) -> dict[str, list[int]]:
    """The columns of each family that has any, counted as in `Rows`."""
    names = settings.families(n_numbers) + ("category",) * len(levels)
    return {
        family: [column for column, name in enumerate(names) if name == family]
        for family in (*FAMILIES, "category")
        if family in names
    }


def _cells(rows: Rows, family: str, columns: list[int]) -> np.ndarray:
    if family == "category":
        return rows.codes
    whole = len(columns) == rows.numbers.shape[1]
    return rows.numbers if whole else rows.numbers.take(columns, axis=1)
