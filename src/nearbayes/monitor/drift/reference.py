"""The profile: all that a model file keeps of the training rows for `check` and `novelty`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearbayes.core.state import State, checked_array, checked_counts, require
from nearbayes.data.audit.dependence import is_time_stamp
from nearbayes.data.rows import Shape
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.monitor.drift.copula import Joint
from nearbayes.monitor.drift.design_effect import IntraclassCorrelation
from nearbayes.monitor.drift.histograms import Buckets, CategoryBuckets, NumberBuckets
from nearbayes.monitor.drift.sample import RowSample

if TYPE_CHECKING:
    from nearbayes.monitor.drift.texts import TextProfile

_OUTWEIGHED = 0.95  # Rows that are more of the whole than this choose the cuts afresh.


class PredictionBaseline(NamedTuple):
    """How the model answers rows like its training rows, measured out-of-fold."""

    mix: np.ndarray  # the share of the predictions that each class gets
    error_rate: float
    size: float  # how many rows these are worth
    # The folds' models are not the final one, and its own rows flatter it. So on new rows, a
    # class's share is expected anywhere from `mix` to this, the final model's in-sample share.
    other_mix: np.ndarray
    optimism: float  # how far too low the error rate may be, if it could not be out-of-fold

    def nearest_mix(self, mix: np.ndarray) -> np.ndarray:
        """By class, the expected share that is nearest to this one."""
        low = np.minimum(self.mix, self.other_mix)
        high = np.maximum(self.mix, self.other_mix)
        return mix.clip(low, high)


@dataclass(frozen=True, eq=False)
class DriftReference:
    numbers: tuple[NumberBuckets, ...]
    categories: tuple[CategoryBuckets, ...]
    importance: np.ndarray  # how much of the label each column tells alone, from 0 to 1
    joint: Joint
    habits: PredictionBaseline | None
    weight: float  # of all the rows
    size: float  # how many independent rows of equal weight the shares are worth
    repetition: float  # the chance that two rows are equal
    rough: bool = False  # made from the flags' statistics, for a file that has no profile
    likeness: IntraclassCorrelation | None = None  # if the rows were in groups
    texts: tuple["TextProfile", ...] = ()

    @property
    def columns(self) -> tuple[Buckets, ...]:
        return self.numbers + self.categories

    def time_stamps(self, schema: Schema) -> list[bool]:
        """By number column: whether later rows are bound to have higher values."""
        return [
            column.kind == "date"
            or column.name == schema.time
            or is_time_stamp(column, own.centres[0], own.centres[-1])
            for column, own in zip(schema.number_columns, self.numbers, strict=True)
        ]

    @classmethod
    def of(cls, sample: RowSample, habits: PredictionBaseline | None) -> "DriftReference":
        rows, weights, size = sample.rows, sample.shares, sample.size
        numbers = tuple(NumberBuckets.of(values, weights) for values in rows.numbers.T)
        categories = _categories(sample)
        columns = numbers + categories
        places = (own.places(cells) for own, cells in zip(columns, rows.columns(), strict=True))
        importance = np.array([_told(own, sample.labels, weights, size) for own in places])
        joint = Joint.unfitted(columns, importance).blended(columns, rows, weights, 1)
        totals = sample.table_weight, size, sample.repetition
        profile = cls(
            numbers, categories, importance, joint, habits, *totals, likeness=sample.likeness
        )
        if not rows.bags:
            return profile
        from nearbayes.monitor.drift.texts import TextProfile

        return replace(profile, texts=tuple(TextProfile.of(bag, weights) for bag in rows.bags))

    @classmethod
    def roughly(cls, statistics: TableSummary, level_counts: list[np.ndarray]) -> "DriftReference":
        pooled, rows = statistics.pooled, statistics.n_rows
        figures = (pooled.count / rows).clip(max=1), pooled.low, pooled.high, pooled.mean
        each = np.where(pooled.count > 0, [*figures, pooled.std], 0).T.tolist()
        numbers = tuple(NumberBuckets.of_range(*own) for own in each)
        categories = tuple(
            CategoryBuckets(np.r_[max(0, rows - n.sum()), 0, n] / rows, (n == 1).sum() / rows)
            for n in level_counts
        )
        importance = np.zeros(len(numbers) + len(categories))
        joint = Joint.unfitted((), np.empty(0))
        return cls(numbers, categories, importance, joint, None, rows, rows, 0, rough=True)

    def blended(self, sample: RowSample, habits: PredictionBaseline | None) -> "DriftReference":
        """With more rows, once those that made it are gone."""
        more, weight = DriftReference.of(sample, habits), self.weight + sample.table_weight
        share, rows, weights = more.weight / weight, sample.rows, sample.shares
        if share > _OUTWEIGHED:
            return replace(more, weight=weight)

        def worth(old: float, new: float) -> float:
            return 1 / ((1 - share) ** 2 / old + share**2 / new)

        pairs = zip(self.numbers, rows.numbers.T, strict=True)
        numbers = tuple(own.blended(values, weights, share) for own, values in pairs)
        twins = zip(self.categories, more.categories, strict=True)
        categories = tuple(own.blended(other, share) for own, other in twins)
        if (old := self.habits) and habits:
            mix = (1 - share) * old.mix + share * habits.mix
            errors = (1 - share) * old.error_rate + share * habits.error_rate
            other_mix = (1 - share) * old.other_mix + share * habits.other_mix
            optimism = (1 - share) * old.optimism + share * habits.optimism
            # The earlier answers were an earlier model's, so they add no certainty.
            size = min(old.size, worth(old.size, habits.size))
            habits = PredictionBaseline(mix, errors, size, other_mix, optimism)
        return DriftReference(
            numbers,
            categories,
            (1 - share) * self.importance + share * more.importance,
            self.joint.blended(numbers + categories, rows, weights, share),
            habits,
            weight,
            worth(self.size, more.size),
            (1 - share) * self.repetition + share * more.repetition,
            likeness=self.likeness,
            texts=self.texts,
        )

    def recoded(
        self, class_map: np.ndarray, level_maps: list[np.ndarray], shape: Shape
    ) -> "DriftReference":
        """Each map gives the new code of every old one."""
        each = zip(self.categories, level_maps, shape.levels, strict=True)
        terms, habits = self.joint.terms.copy(), self.habits
        for term in terms:
            if (at := term[0] - len(self.numbers)) >= 0:
                term[1] = level_maps[at][term[1] - 2] + 2
        if habits:
            habits = habits._replace(
                mix=np.bincount(class_map, habits.mix, shape.n_classes),
                other_mix=np.bincount(class_map, habits.other_mix, shape.n_classes),
            )
        categories = tuple(own.recoded(places, levels) for own, places, levels in each)
        joint = replace(self.joint, terms=terms)
        return replace(self, categories=categories, joint=joint, habits=habits)

    def state(self) -> State:
        """The columns' arrays are laid end to end."""
        return {
            "buckets": np.array([len(own.centres) for own in self.numbers], np.int64),
            "shares": np.concatenate([[], *(own.shares for own in self.columns)]),
            "cuts": np.concatenate([[], *(own.cuts for own in self.numbers)]),
            "centres": np.concatenate([[], *(own.centres for own in self.numbers)]),
            "spreads": np.array([own.std for own in self.numbers], float),
            "unseen": np.array([own.unseen for own in self.categories], float),
            "importance": self.importance,
            **vars(self.joint),
            "habits": self.habits and self.habits._asdict(),
            "weight": self.weight,
            "size": self.size,
            "repetition": self.repetition,
            "likeness": self.likeness and vars(self.likeness),
            "texts": [own.state() for own in self.texts],
        }

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "DriftReference":
        n_numbers, levels, n_classes, bags = shape
        buckets = checked_array(state, "buckets", np.int64, n_numbers)
        require((buckets > 0).all(), "a column is out of range")

        def pieces(key: str, sizes: np.ndarray) -> list[np.ndarray]:
            whole = checked_array(state, key, np.float64, int(sizes.sum()))
            require(np.isfinite(whole).all(), "a number is infinite")
            return np.split(whole, np.cumsum(sizes))[:-1]

        sizes = np.array([*buckets + 3, *(count + 2 for count in levels)], np.int64)
        checked_counts(state, "shares", None)
        shares, spreads = pieces("shares", sizes), checked_counts(state, "spreads", n_numbers)
        cuts, centres = pieces("cuts", buckets + 1), pieces("centres", buckets)
        unseen = checked_counts(state, "unseen", len(levels))
        terms = checked_array(state, "terms", np.int64, None, 2)
        require(
            (terms >= 0).all() and (terms[:, 1] < sizes[terms[:, 0]]).all(),
            "a column is out of range",
        )
        products = checked_array(state, "products", np.float64, len(terms), len(terms))
        require(np.isfinite(products).all(), "a number is infinite")
        weight, size, repetition = (float(state[key]) for key in ("weight", "size", "repetition"))
        if habits := state["habits"]:
            habits = PredictionBaseline(
                checked_counts(habits, "mix", n_classes),
                float(habits["error_rate"]),
                float(habits["size"]),
                checked_counts(habits, "other_mix", n_classes),
                float(habits["optimism"]),
            )
        require(min(weight, size, habits.size if habits else 1) > 0, "its counts are out of range")
        return cls(
            tuple(map(NumberBuckets, shares, cuts, centres, spreads.tolist())),
            tuple(map(CategoryBuckets, shares[n_numbers:], unseen.tolist())),
            checked_counts(state, "importance", len(sizes)),
            Joint(terms, products),
            habits,
            *(weight, size, repetition),
            likeness=IntraclassCorrelation.restore(alike, len(sizes))
            if (alike := state.get("likeness"))
            else None,
            texts=tuple(_restored_text(state["texts"][at]) for at in range(len(bags))),
        )


def _restored_text(state: State) -> "TextProfile":
    from nearbayes.monitor.drift.texts import TextProfile

    return TextProfile.restore(state)


def _categories(sample: RowSample) -> tuple[CategoryBuckets, ...]:
    weights, each = sample.shares, zip(sample.rows.codes.T, sample.rows.levels, strict=True)
    return tuple(CategoryBuckets.of(codes, weights, sample.copies, n) for codes, n in each)


def _told(places: np.ndarray, labels: np.ndarray, weights: np.ndarray, size: float) -> float:
    """The mutual information of bucket and label, less what chance gives, over the label's."""

    def entropy(keys: np.ndarray) -> tuple[float, int]:
        sparse = keys.max() > 4 * len(keys)
        shares = np.bincount(np.unique(keys, return_inverse=True)[1] if sparse else keys, weights)
        shares = shares[shares > 0]
        return float(-shares @ np.log(shares)), len(shares)

    (column, buckets), (label, classes) = entropy(places), entropy(labels)
    both, cells = entropy(places.astype(np.int64) * (int(labels.max()) + 1) + labels)
    chance = max(cells - buckets - classes + 1, buckets - 1) / (2 * size)
    return max(0.0, column + label - both - chance) / label if label > 1e-12 else 0.0
