"""The distance between rows of a table, learned from training rows and expressed as points.

A blank training number costs `(q - mean)^2 + variance`. That is the cost of a point which holds
the mean, and holds the deviation in one more column where every query holds 0. So the search
never meets a blank number in a point.

By cosine, the numbers are one direction, and a blank among them counts as 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_array, require
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape, is_constant
from nearbayes.models.knn.angles import AngleIndex
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.search import cosine
from nearbayes.search.brute_force import column_costs
from nearbayes.search.duplicates import unique_rows as distinct
from nearbayes.search.index import ExactIndex
from nearbayes.search.neighbor_index import METRICS
from nearbayes.search.neighborhoods import MetricSpace

if TYPE_CHECKING:
    from nearbayes.text.vocabulary import Vocabulary

# Applies a function to every part of the training rows, and folds the results with a second.
Fold = Callable[[Callable[[Rows], Any], Callable[[Any, Any], Any]], Any]


@dataclass(frozen=True)
class Metric:
    name: str
    shifts: np.ndarray  # A power of two that keeps a column's differences finite and normal.
    weights: np.ndarray  # 0 for a constant column.
    means: np.ndarray
    deviations: np.ndarray
    gapped: np.ndarray  # The number columns that have a blank in training.
    categories: np.ndarray  # The category columns that vary.
    shares: tuple[np.ndarray, ...]  # For each, its levels' shares of the filled cells.
    rarities: tuple["Vocabulary | None", ...] = ()  # For each bag; a sparse matrix needs none.

    @classmethod
    def fit(cls, rows: Rows, settings: KNNSettings) -> "Metric":
        return cls.fit_parts(lambda measure, _: measure(rows), settings)

    @classmethod
    def fit_parts(cls, fold: Fold, settings: KNNSettings) -> "Metric":
        """Fit to rows that lie in parts, in at most three passes."""
        lowest, highest, filled, size, counts, rarities = fold(_extremes, _merge_extremes)
        varies = ~is_constant(lowest, highest)
        lowest, highest = np.where(filled > 0, (lowest, highest), 0)
        magnitudes = np.maximum(np.abs(lowest), np.abs(highest))
        extremes = [magnitudes > 2.0**900, varies & (magnitudes < 2.0**-900)]
        shifts = np.select(extremes, [2.0**-200, 2.0**200], 1)
        lowest, ranges = lowest * shifts, np.where(varies, highest * shifts - lowest * shifts, 1)
        gapped, filled = np.flatnonzero(filled < size), np.maximum(filled, 1)
        manhattan = settings.metric == "manhattan"

        # Moments are taken on 0..1, where no square overflows and no offset costs digits.
        means = squares = absolutes = np.zeros(len(varies))
        if len(gapped) or settings.scale == "standard":
            sums = partial(_sums, shifts, lowest, ranges)
            means = fold(partial(sums, means), np.add)[0] / filled
            _, absolutes, squares = fold(partial(sums, means), np.add) / filled
        spreads = {"minmax": ranges, "standard": np.sqrt(squares) * ranges, None: shifts}
        categories = [at for at, count in enumerate(counts) if np.count_nonzero(count) > 1]
        weights = varies / np.where(varies, spreads[settings.scale], 1)
        if settings.metric == "cosine":  # Unscaled, even a constant column turns the direction.
            weights, gapped = weights if settings.scale else 1 / shifts, gapped[:0]
        return cls(
            settings.metric,
            shifts,
            weights=weights,
            means=lowest + means * ranges,
            deviations=(absolutes if manhattan else np.sqrt(squares)) * ranges,
            gapped=gapped,
            categories=np.array(categories, np.intp),
            shares=tuple(counts[at] / counts[at].sum() for at in categories),
            rarities=rarities,
        )

    def warn_if_blunt(self) -> None:
        if self.name == "cosine" and len(self.weights) == 1:
            notify(say("By cosine, a lone number column counts only by its sign."))

    def index(self, examples: Examples) -> Any:
        """An `Index`, or its like. It takes what `queries` gives."""
        if self.rarities:
            from nearbayes.models.knn.bag_index import BagIndex

            return BagIndex(self, examples.rows)
        space, points = self._space, self._points(examples.rows)
        kind, categories = AngleIndex if self.name == "cosine" else ExactIndex, len(self.categories)
        return kind(
            points,
            space.weights,
            space.manhattan,
            categories=categories,
            tags=examples.tags(),
            copy=False,
        )

    def queries(self, rows: Rows) -> Any:
        return rows if self.rarities else self._plain_queries(rows)

    def distinct(self, examples: Examples) -> tuple[Any, np.ndarray, np.ndarray]:
        """Queries that stand for all these rows, their positions, and for how many each stands."""
        queries = self.queries(examples.rows)
        firsts, repeats = np.arange(len(examples)), np.ones(len(examples), int)
        if not self.rarities:
            firsts, repeats = distinct(queries, examples.tags())
        return queries[firsts], firsts, repeats

    def distances(self, costs: np.ndarray) -> np.ndarray:
        return np.sqrt(costs) if self.name == "euclidean" else costs

    def plain_costs(self, rows: Rows) -> Callable[[Rows, bool], np.ndarray]:
        """From any queries to these rows, over all but the bags."""
        columns = np.array(self._points(rows).T, order="C")

        def between(queries: Rows, compiled: bool) -> np.ndarray:
            wanted, costs = self._plain_queries(queries), np.zeros((len(queries), len(rows)))
            if compiled:
                from nearbayes.kernels.text_search import add_dense_costs

                weights, numbers, manhattan, _ = self._space
                add_dense_costs(np.array(wanted), columns, weights, numbers, manhattan, costs)
            for at, values in enumerate(() if compiled else columns):
                costs += column_costs(self._space, at, wanted, values)
            return costs / 2 if self.name == "cosine" else costs

        return between

    def costs(self, query: Rows, rows: Rows) -> np.ndarray:
        """What each of the table's columns costs between one query and each of `rows`."""
        wanted, points = self._plain_queries(query), self._points(rows)
        numbers = rows.numbers.shape[1]
        # A row of zeros has its cost in the added columns, and no number is more to blame.
        added = [slice(numbers)] * cosine.ADDED_COLUMNS * self._by_angle
        columns = [*range(numbers), *added, *self.gapped, *(numbers + self.categories)]
        costs = np.zeros((rows.n_dense + len(rows.bags), len(rows)))
        for at, column in enumerate(columns):
            own = column_costs(self._space, at, wanted, points[:, at])[0]
            costs[column] += own / numbers if isinstance(column, slice) else own
        costs /= 2 if self.name == "cosine" else 1
        if self.rarities:
            costs[rows.n_dense :] = list(
                self.index(Examples(rows, np.zeros(len(rows)), 1)).bag_costs(query)
            )
        return costs.T

    def state(self) -> State:
        names = self.__dataclass_fields__
        state = {name: getattr(self, name) for name in names}
        return state | {"rarities": [item and item.state() for item in self.rarities]}

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "Metric":
        """From `asdict`. Only a model that does not hold its rows needs to save it."""
        n_numbers, levels = shape[:2]
        gapped, categories = (
            checked_array(state, k, np.int64, None) for k in ("gapped", "categories")
        )
        for columns, count in ((gapped, n_numbers), (categories, len(levels))):
            require((np.diff([-1, *columns, count]) > 0).all(), "a column is out of range")
        keys = ("shifts", "weights", "means", "deviations")
        arrays = {key: checked_array(state, key, np.float64, n_numbers) for key in keys}
        shares, rarities = tuple(state["shares"]), tuple(map(_restored_rarity, state["rarities"]))
        require(
            [a.shape for a in shares] == [(levels[at],) for at in categories], "a level is missing"
        )
        require(
            all(np.isfinite(a).all() for a in (*arrays.values(), *shares)), "its scaling is broken"
        )
        kinds = tuple("text" if own else "sparse" for own in rarities)
        require(state["name"] in METRICS and kinds == shape.bags, "its scaling is broken")
        return cls(
            state["name"],
            gapped=gapped,
            categories=categories,
            shares=shares,
            rarities=rarities,
            **arrays,
        )

    def _plain_queries(self, rows: Rows) -> np.ndarray:
        values = self._values(rows)
        if self._by_angle:
            values = cosine.as_queries(self._scaled(values))
        if values.shape[1] == len(self._space.weights):
            return values
        parts = [values, np.where(np.isnan(values[:, self.gapped]), np.nan, 0)]
        if len(self.categories):
            table, offsets = self._share_table
            codes = rows.codes[:, self.categories]
            shares = table[codes + offsets]
            parts += [np.where(shares > 0, codes, np.nan), 1 - shares]
        return _joined(parts)

    def _points(self, rows: Rows) -> np.ndarray:
        values = self._values(rows)
        parts = [cosine.as_points(self._scaled(values)) if self._by_angle else values]
        if len(self.gapped):
            blank = np.isnan(values)
            parts = [np.where(blank, self.means, values)]
            parts.append(blank[:, self.gapped] * self.deviations[self.gapped])
        return _joined([*parts, rows.codes[:, self.categories]])

    @property
    def _by_angle(self) -> bool:
        return self.name == "cosine" and len(self.weights) > 0

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num(values * self.weights)

    def _values(self, rows: Rows) -> np.ndarray:
        if not self._shifted:
            return rows.numbers
        with np.errstate(over="ignore"):
            return rows.numbers * self.shifts

    @cached_property
    def _shifted(self) -> bool:
        return bool((self.shifts != 1).any())

    @cached_property
    def _space(self) -> MetricSpace:
        weights = np.r_[self.weights, self.weights[self.gapped], np.ones(len(self.categories))]
        if self.name == "cosine":  # Its distances are halved, so that a category still costs 1.
            directions = np.ones(len(self.weights) + cosine.ADDED_COLUMNS * self._by_angle)
            weights = np.r_[directions, np.full(len(self.categories), 2.0)]
        weights = weights if len(weights) else np.ones(1)
        return MetricSpace(weights, len(weights) - len(self.categories), self.name == "manhattan")

    @cached_property
    def _share_table(self) -> tuple[np.ndarray, np.ndarray]:
        """All shares in one array, with zeros for UNSEEN and BLANK, and where each code 0 lies."""
        padded = [np.r_[np.zeros(-UNSEEN), shares] for shares in self.shares]
        return np.concatenate(padded), np.cumsum([-UNSEEN, *map(len, padded[:-1])])


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Side by side. Where there is no column, one of zeros puts every row at distance 0."""
    filled = [part for part in parts if part.shape[1]] or [np.zeros((len(parts[0]), 1))]
    joined = filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
    return np.ascontiguousarray(joined, np.float64)


def _extremes(rows: Rows) -> tuple[Any, ...]:
    lowest = rows.numbers.min(axis=0, initial=np.inf)
    filled = np.full(len(lowest), len(rows))
    if np.isnan(lowest).any():
        lowest = np.fmin.reduce(rows.numbers, axis=0, initial=np.inf)
        filled -= np.isnan(rows.numbers).sum(axis=0)
    counts = [
        np.bincount(codes - BLANK, minlength=levels - BLANK)[-BLANK:]
        for codes, levels in zip(rows.codes.T, rows.levels, strict=True)
    ]
    highest = np.fmax.reduce(rows.numbers, axis=0, initial=-np.inf)
    return lowest, highest, filled, len(rows), counts, tuple(map(_rarity, rows.bags))


def _rarity(bag: Any) -> "Vocabulary | None":
    from nearbayes.text.vocabulary import Vocabulary

    return Vocabulary.of_tokens(bag.tokens) if bag.kind == "text" else None


def _restored_rarity(state: State | None) -> "Vocabulary | None":
    from nearbayes.text.vocabulary import Vocabulary

    return Vocabulary.restore(state, 1) if state else None


def _merge_extremes(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    counts = [one + other for one, other in zip(a[4], b[4], strict=True)]
    rarities = tuple(one and one.merged(other) for one, other in zip(a[5], b[5], strict=True))
    return (
        np.minimum(a[0], b[0]),
        np.maximum(a[1], b[1]),
        a[2] + b[2],
        a[3] + b[3],
        counts,
        rarities,
    )


def _sums(
    shifts: np.ndarray,
    lowest: np.ndarray,
    ranges: np.ndarray,
    centers: np.ndarray,
    rows: Rows,
) -> np.ndarray:
    """The sums of each column's gaps from its centre on 0..1, of their sizes and their squares."""
    # Column by column in memory, so that NumPy sums in pairs and row order moves only the last bit.
    gaps = np.asfortranarray((rows.numbers * shifts - lowest) / ranges - centers)
    gaps[np.isnan(gaps)] = 0
    return np.array([gaps.sum(axis=0), np.abs(gaps).sum(axis=0), np.square(gaps).sum(axis=0)])
