"""What differs between a batch and the training rows, and whether it matters.

A change matters if chance cannot explain it, and it is either large or alters the answers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema
from nearbayes.monitor.drift import significance
from nearbayes.monitor.drift.batch import BatchSummary
from nearbayes.monitor.drift.histograms import (
    BLANKS,
    NEW,
    USUAL,
    Buckets,
    CategoryBuckets,
    NumberBuckets,
)
from nearbayes.monitor.drift.reference import DriftReference, PredictionBaseline
from nearbayes.monitor.drift.repair import repaired

# How often chance alone may raise the alarm: in all the columns, and in each of mix and errors.
COLUMNS_LEVEL = 0.015
ANSWERS_LEVEL = 0.005
_SHARED_EVENLY = 0.25  # of the columns' level; the rest goes by importance
_TELLING_EFFECT = 0.01
_TELLING_DATE_EFFECT = 0.1
_USUAL_ERROR_RATE = 0.15  # for a model that does not record its own
_LEVELS_TESTED, _NEW_VALUES = 30, 10
_VALUES = 5000
_TEXT_IMPORTANCE, _TEXT_RATIO, _RARE_POINTS = 0.3, 1.3, 10
_PROBES, _PROBES_IN_ALL = 1000, 40_000

Predict = Callable[[Rows], np.ndarray]


class Finding(NamedTuple):
    name: str  # blanks, new_categories, mix, shift, spread, unit, rare_words or length
    large: bool


@dataclass(frozen=True, eq=False)
class ColumnChange:
    column: Column
    training: Buckets
    shares: np.ndarray  # of the batch, in the same buckets
    mean: float = np.nan
    std: float = np.nan
    new_values: tuple[str, ...] = ()  # the commonest few
    commonest_new: float = 0.0  # the share of the rows that have the first of those
    values: np.ndarray = field(default_factory=lambda: np.empty(0))  # a sample of the numbers
    findings: tuple[Finding, ...] = ()  # what chance cannot explain
    effect: float = 0.0  # the share of the answers that change if the column is put back
    matters: bool = False
    time_stamp: bool = False
    measure: str = ""  # of a text column, what the figures are of: rare_words or length

    @property
    def distance(self) -> float:
        """The share of the cells that would have to change bucket."""
        return float(np.abs(self.shares - self.training.shares).sum() / 2)

    @property
    def only_later(self) -> bool:
        """Whether it holds times that have moved on, as times do."""
        later = isinstance(self.training, NumberBuckets) and self.mean > self.training.mean
        return later and self.time_stamp and not self.has("blanks", "unit")

    @property
    def factor(self) -> float | None:
        """What most numbers seem to have been multiplied by, if it is over 2 or under a half."""
        own, values = self.training, self.values[self.values != 0]
        if not isinstance(own, NumberBuckets) or not (len(values) and own.centres.any()):
            return None
        centres, shares = own.centres[own.centres != 0], own.shares[2:-1][own.centres != 0]
        middles = (np.cumsum(shares) - shares / 2) / shares.sum()
        with np.errstate(all="ignore"):
            ratios = np.quantile(values, middles, method="nearest") / centres
            factor = float(np.median(ratios))
            alike = shares[np.abs(np.log(ratios / factor)) < np.log(1.5)].sum() / shares.sum()
        return factor if alike > 0.75 and factor > 0 and not 0.5 <= factor <= 2 else None

    def has(self, *names: str) -> bool:
        return any(finding.name in names for finding in self.findings)


def column_changes(
    profile: DriftReference, schema: Schema, batch: BatchSummary, predict: Predict
) -> list[ColumnChange]:
    """Every column: first those that matter, by their effect on the answers."""
    importance = np.append(profile.importance, [_TEXT_IMPORTANCE] * len(profile.texts))
    levels, changes = _levels(importance), list(_measured(profile, schema, batch))
    for at, change in enumerate(changes):
        sizes = batch.beside_training(profile.size, at)
        changes[at] = replace(change, findings=_findings(change, *sizes, levels[at]))
    if suspects := [at for at, change in enumerate(changes) if change.findings]:
        probes = batch.sample.drawn(max(100, min(_PROBES, _PROBES_IN_ALL // len(suspects))))[0]
        with progress.task(say("Weighing the changes"), len(suspects)) as advance:
            answers = predict(probes)
            for at in suspects:
                moved = changes[at].has("shift", "spread", "unit")
                restored = predict(repaired(probes, at, changes[at].training, moved))
                changes[at] = _weighed(changes[at], answers, restored, profile.habits)
                advance(1)
    changes += (
        _in_text(profile, schema, batch, at, level)
        for at, level in enumerate(levels[len(changes) :])
    )
    return sorted(changes, key=lambda c: (not c.matters, -c.effect, not c.findings, -c.distance))


def moved_class(habits: PredictionBaseline | None, batch: BatchSummary) -> int | None:
    """The class whose share of the predictions has most surely changed, if any has."""
    if habits is None:
        return None
    mix = batch.predictions / batch.weight
    return _moved(habits.nearest_mix(mix), mix, *batch.beside_training(habits.size))


def errs_more(
    habits: PredictionBaseline | None, batch: BatchSummary, error_rate: float, labelled: int
) -> bool:
    """Tuning flatters even held-out answers a little, so the errors must be half as many again."""
    if habits is None:
        return False
    expected = habits.error_rate + habits.optimism
    if error_rate < 1.5 * expected + 0.01:
        return False
    size, batch_size = batch.beside_training(habits.size)
    sizes = size, min(labelled, batch_size)
    return bool(significance.of_shares(expected, error_rate, *sizes) < ANSWERS_LEVEL)


def _measured(
    profile: DriftReference, schema: Schema, batch: BatchSummary
) -> Iterator[ColumnChange]:
    numbers, moments = batch.sample.drawn(_VALUES)[0].numbers, batch.moments
    stamps = profile.time_stamps(schema)
    for at, (column, own) in enumerate(zip(schema.dense_columns, profile.columns, strict=True)):
        change = ColumnChange(column, own, batch.counts[at] / batch.weight)
        if isinstance(own, CategoryBuckets):
            counts = batch.new_values[at - len(profile.numbers)]
            commonest = sorted(counts, key=lambda value: (-counts[value], value))[:_NEW_VALUES]
            share = min(max(counts.values(), default=0) / batch.rows, change.shares[NEW])
            change = replace(change, new_values=tuple(commonest), commonest_new=share)
        elif moments.count[0, at]:
            values = numbers[~np.isnan(numbers[:, at]), at]
            mean, spread = float(moments.mean[0, at]), float(moments.std[0, at])
            change = replace(change, mean=mean, std=spread, values=values, time_stamp=stamps[at])
        yield change


def _in_text(
    profile: DriftReference, schema: Schema, batch: BatchSummary, at: int, level: float
) -> ColumnChange:
    """By the measure that has changed, or else the first. A text cannot be put back to weigh it."""
    text, sample, changes = profile.texts[at], batch.sample, []
    size, batch_size = batch.beside_training(profile.size)
    for name, values in text.measured(sample.rows.bags[at]).items():
        own = text.measures[name]
        now, shares = (
            NumberBuckets.of(values, sample.shares),
            np.bincount(own.places(values), sample.shares, len(own.shares)),
        )
        figures = (now.mean, now.std) if now.filled else (np.nan, np.nan)
        change = ColumnChange(schema.bag_columns[at], own, shares, *figures, measure=name)
        findings = tuple(
            found._replace(name=name) if found.name == "shift" else found
            for found in _findings(change, size, min(batch_size, sample.size), level / 2)
            if found.name == "blanks" or _harms(change, own.mean)
        )
        changes.append(replace(change, findings=findings, matters=any(f.large for f in findings)))
    return max(changes, key=lambda change: (change.matters, len(change.findings)))


def _harms(change: ColumnChange, before: float) -> bool:
    """The training rows themselves have fewer rare words than new ones, and that is no harm. Nor
    is a shorter row of a sparse matrix, since a vectoriser drops the words that are new to it.
    """
    if change.measure == "rare_words":
        return change.mean > _TEXT_RATIO * before or change.mean > before + _RARE_POINTS
    shorter = change.mean < before / _TEXT_RATIO and change.column.kind == "text"
    return shorter or change.mean > _TEXT_RATIO * before


def _levels(importance: np.ndarray) -> np.ndarray:
    """An important column needs less evidence, and the total stays the same."""
    weights = importance**2 + 1e-12
    shares = _SHARED_EVENLY / len(weights) + (1 - _SHARED_EVENLY) * weights / weights.sum()
    return COLUMNS_LEVEL * shares


def _findings(
    change: ColumnChange, size: float, batch_size: float, level: float
) -> tuple[Finding, ...]:
    own, shares, found = change.training, change.shares, []
    blanks = own.shares[BLANKS], shares[BLANKS]
    if significance.of_shares(*blanks, size, batch_size) < level / 2:
        found.append(Finding("blanks", bool(significance.far_apart(*blanks))))
    if own.filled and (filled := shares[1:].sum()):
        test = shares[1:] / filled, size * own.filled, batch_size * filled, level
        if isinstance(own, NumberBuckets):
            found += _in_numbers(own, change, *test)
        else:
            found += _in_categories(own, change.commonest_new / filled, *test)
    return tuple(found)


def _in_numbers(
    own: NumberBuckets,
    change: ColumnChange,
    now: np.ndarray,
    size: float,
    batch_size: float,
    level: float,
) -> list[Finding]:
    before = own.among_filled
    others = np.where(before > USUAL, 0.0, 1.0)
    # Where most cells hold one value, such as 0, the others are also compared among themselves.
    split = not others.all() and before @ others > 0 and now @ others > 0
    level *= 2 / 3 if split else 1
    sure, large = _in_order(before * size, now * batch_size, level)
    if split:
        more = _in_order(before * others * size, now * others * batch_size, level / 2)
        sure, large = sure or more[0], large or more[1]
    if len(own.centres) == 1 and own.std and len(change.values):  # There are no quantiles.
        scores = (change.values.clip(*own.cuts) / 2 - own.mean / 2) / own.std * 2
        gap, reach = abs(scores.mean()), (own.cuts[1] / 2 - own.cuts[0] / 2) / own.std * 2
        if (
            gap > 0.1
            and significance.of_means(gap, reach, size, min(batch_size, len(scores))) < level
        ):
            sure = large = True
    name = _kind_of_move(own, change) if sure and change.column.kind == "number" else "shift"
    return [Finding(name, large or name == "unit")] * sure


def _in_order(before: np.ndarray, now: np.ndarray, level: float) -> tuple[bool, bool]:
    """From rows by bucket: whether the values have surely moved, and whether they moved far."""
    sizes = float(before.sum()), float(now.sum())
    before, now = before / sizes[0], now / sizes[1]
    below = np.cumsum(before)[:-1], np.cumsum(now)[:-1]
    # Neighbouring cuts tell much the same, so they count as fewer tests than there are.
    sure = significance.of_shares(below[0], below[1], *sizes) < level / np.sqrt(2 * len(now))
    sure |= significance.of_ranks(before, now, *sizes) < level / 2
    return bool(sure.any()), bool((sure & significance.far_apart(*below)).any())


def _kind_of_move(own: NumberBuckets, change: ColumnChange) -> str:
    if change.factor:
        return "unit"
    if not own.std:
        return "shift"
    gap = abs(change.mean / 2 - own.mean / 2) / max(own.std, change.std) * 2
    return "spread" if gap < 0.2 and not 0.8 < change.std / own.std < 1.25 else "shift"


def _in_categories(
    own: CategoryBuckets,
    commonest_new: float,
    now: np.ndarray,
    size: float,
    batch_size: float,
    level: float,
) -> list[Finding]:
    found, before = [], own.among_filled
    expected, worth = _missing_mass(own, size)
    unseen = expected, now[NEW - 1]
    many_new = (
        unseen[1] > expected and significance.of_shares(*unseen, worth, batch_size) < level / 2
    )
    # One value can be too common to be new by luck, even where many rare ones are expected.
    most_before = min(before[NEW - 1], 1 / size)
    luck = significance.of_shares(most_before, commonest_new, size, batch_size) * len(before)
    one_new = commonest_new > most_before and luck < level / 2
    if many_new or one_new:
        large = (
            significance.far_apart(*unseen)
            if many_new
            else significance.far_apart(0, commonest_new)
        )
        found.append(Finding("new_categories", bool(large)))
    if found and now[1:].any():  # What is left, once the new values are set aside.
        batch_size *= now[1:].sum()
        now = np.r_[before[0], now[1:] / now[1:].sum() * (1 - before[0])]
    elif found:
        return found
    # Both samples choose the levels to test. Those that training alone found commonest were lucky,
    # and would fall in any batch. Rare levels are pooled with the new ones.
    pooled = (before * size + now * batch_size) / (size + batch_size)
    pooled[NEW - 1] = 0
    common = np.argsort(-pooled, kind="stable")[:_LEVELS_TESTED]
    common = common[pooled[common] * size >= 5]
    before, now = (np.append(each[common], 1 - each[common].sum()) for each in (before, now))
    moved = significance.of_shares(before, now, size, batch_size) < level / max(1, len(common))
    if moved.any():
        overall = np.abs(now - before)[moved].sum() >= 0.1
        found.append(
            Finding("mix", bool(overall or (significance.far_apart(before, now) & moved).any()))
        )
    return found


def _missing_mass(column: CategoryBuckets, size: float) -> tuple[float, float]:
    """The share of new levels to expect (Good-Turing), and how many rows that estimate is worth.

    Its variance grows with the levels that were seen twice, as well as with those seen once.
    Counts are of independent rows, so a level that only one group has was seen once.
    """
    (dropped,), shares = np.split(column.among_filled, [NEW])
    counts = np.round(shares * size)
    once = max(column.unseen / column.filled, dropped + shares[counts <= 1].sum())
    twice = shares[counts == 2].sum()
    expected = once
    variance = once + twice
    if dropped:  # The model dropped its levels of one row, and new rows will have those too.
        expected += twice
        variance += 2 * (twice + shares[counts == 3].sum())
    return expected, size * (expected * size + 1) / (variance * size + 1)


def _weighed(
    change: ColumnChange,
    answers: np.ndarray,
    restored: np.ndarray,
    habits: PredictionBaseline | None,
) -> ColumnChange:
    effect, count = float((answers != restored).mean()), len(answers)
    if change.only_later:
        classes = max(answers.max(), restored.max()) + 1
        before, now = (np.bincount(each, minlength=classes) / count for each in (restored, answers))
        # Any other dates bring other neighbours, which disagree about as often as they err.
        usual = habits.error_rate + habits.optimism if habits else _USUAL_ERROR_RATE
        enough = _TELLING_DATE_EFFECT + usual
        matters = effect >= enough or _moved(before, now, count, count) is not None
    else:
        matters = effect >= _TELLING_EFFECT or any(found.large for found in change.findings)
    return replace(change, effect=effect, matters=matters)


def _moved(before: np.ndarray, now: np.ndarray, size: float, batch_size: float) -> int | None:
    chances = np.where(
        significance.far_apart(before, now),
        significance.of_shares(before, now, size, batch_size),
        1,
    )
    if chances.min() * (len(now) - 1) >= ANSWERS_LEVEL or len(now) < 2:
        return None
    return int(
        before.argmin() if len(now) == 2 else np.lexsort((-np.abs(now - before), chances))[0]
    )
