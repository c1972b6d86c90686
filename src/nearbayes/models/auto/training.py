"""Fitting the members, and cross-validating them to find how far to trust each."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.threads import map_chunks, one_blas_thread
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.sampling import bottom_k, shuffle_by_content
from nearbayes.models.auto.fading import Fading, drawn_blanks
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Known, Lesson, Member, Sample, Trial, View
from nearbayes.models.blend import effective_weights, fit_blend_weights
from nearbayes.models.losses import log_softmax, smoothed_log_prior
from nearbayes.models.protocol import Rehearsal
from nearbayes.models.scorecard.levels import LevelBins

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

GEOMETRY_CELLS = 4_000_000  # Covariances and distances are learned from a sample of this size.
CORRELATION_ROWS = 5000
HELD_OUT_SCORES = 150_000  # rows times classes; with many classes, fewer rows are held out
BLANKED_ROWS = 1500
HELD_OUT_TEXTS = 2500  # Enough for a few weights.
PULL = 10.0  # towards equal weights, until held-out rows say otherwise


class Trained(NamedTuple):
    known: Known
    members: list[Member]
    weights: np.ndarray
    fading: Fading
    held_out: Rehearsal | None
    reading: "TextModel | None"


class _Fold(NamedTuple):
    members: list[Member]  # fitted without
    held_out: np.ndarray
    trials: list[Trial]


def train(examples: Examples, kinds: Sequence[type[Member]], seed: int, threads: int) -> Trained:
    # The matrices are small, so threads do more good on whole folds than inside BLAS.
    with one_blas_thread():
        table = _Shuffled(examples := examples.with_normalized_weights(), seed, threads)
        # Everything is learned afresh in a fold: a distance fitted to a row's label flatters it.
        splits = [
            (np.arange(len(examples)), np.arange(0)),
            *inner_folds(table.with_texts, table.keys),
        ]
        room = max(20, HELD_OUT_SCORES // examples.n_classes // max(1, len(splits) - 1))
        whole, *tried = _each(
            lambda split: table.fold(kinds, split[0], split[1], room), splits, threads
        )
        members, weights = whole.members, np.ones(len(kinds)) / len(kinds)
        answers, others = None, np.zeros((sum(len(f.held_out) for f in tried), examples.n_classes))
        if tried and kinds:  # There are no folds if each class has one row, group or time.
            by_member = zip(*(fold.trials for fold in tried), strict=True)
            trials = [tuple(map(np.concatenate, zip(*own, strict=True))) for own in by_member]
            for fold in (whole, *tried):
                fold.members[:] = (m.tuned(t) for m, t in zip(fold.members, trials, strict=True))
            _, evidence, tested = table.held_out(tried, blanked=False)
            weights = fit_blend_weights(
                evidence,
                tested.labels,
                table.log_prior,
                weights[0],
                PULL,
                effective_weights(tested),
            )
            others = np.tensordot(weights, evidence, 1)
            shares = np.exp(log_softmax(table.log_prior + others))
            answers = Rehearsal(tested.labels, shares, tested.weights)
        fading = Fading.unfitted(table.importance(members, weights), weights)
        if tried and kinds:
            unknown, evidence, tested = table.held_out(tried, blanked=True)
            fading = fading.fitted(unknown, evidence, tested, table.log_prior, weights)
    # Through their states, the members move from the shuffled rows to a copy of those given.
    known, reading = Known(table.features, Examples.joined([examples]), table.log_prior), None
    if examples.rows.bags:
        from nearbayes.models.text.model import TextFold, TextModel

        ends = np.cumsum([len(fold.held_out) for fold in tried], dtype=int)
        each = zip(splits[1:], tried, np.split(others, ends), strict=False)
        enough = islice(each, int(ends.searchsorted(HELD_OUT_TEXTS)) + 1)
        texts = table.with_texts
        sides = [
            TextFold(texts[taught], texts[fold.held_out], own) for (taught, _), fold, own in enough
        ]
        reading, answers = TextModel.fit(known.examples, sides, table.log_prior, True, threads)
    members = [member.restore(member.state(), known) for member in members]
    return Trained(known, members, weights, fading, answers, reading)


class _Shuffled:
    def __init__(self, examples: Examples, seed: int, threads: int) -> None:
        order, self.keys = shuffle_by_content(examples, seed)
        self.with_texts, self._threads = examples[order], threads
        self.examples = self.with_texts.without_bags
        self.log_prior = smoothed_log_prior(
            self.examples.labels, examples.n_classes, effective_weights(self.examples)
        )
        rows = self.examples.rows
        level_bins = LevelBins.fit(self.examples, self.keys, fewest_rows=0)
        self.features = Features.fit(rows, rows[bottom_k(self.keys, CORRELATION_ROWS)], level_bins)
        self._bins = np.empty((len(self.features.term_columns), len(rows)), np.int32)
        for term in range(len(self._bins)):
            self._bins[term] = self.features.bins(rows, term)

    def fold(
        self, kinds: Sequence[type[Member]], chosen: np.ndarray, held_out: np.ndarray, room: int
    ) -> _Fold:
        features, examples, keys = self.features, self.examples[chosen], self.keys[chosen]
        few = bottom_k(keys, max(2000, GEOMETRY_CELLS // (len(features.coordinate_columns) + 64)))
        some = Sample(features.coordinates(examples.rows[few]), examples[few], keys[few])
        known = Known(features, examples, self.log_prior)
        lesson = Lesson(known, keys, self._bins[:, chosen], some)
        members = [kind.fit(lesson) for kind in kinds]
        if not len(held_out):
            return _Fold(members, held_out, [])
        held_out = held_out[np.sort(bottom_k(self.keys[held_out], room))]
        view, tested = self._view(held_out), self.examples[held_out]
        return _Fold(members, held_out, [m.trial(view, tested, self._threads) for m in members])

    def held_out(
        self, tried: list[_Fold], blanked: bool
    ) -> tuple[np.ndarray, np.ndarray, Examples]:
        """The held-out rows' unknown cells, their evidence by member, and the rows."""
        column_keys = self._column_keys() if blanked else None
        most = min(BLANKED_ROWS, HELD_OUT_SCORES // 3 // len(self.log_prior))

        def judge(fold: _Fold) -> tuple[np.ndarray, ...]:
            chosen, cells = fold.held_out, None
            if column_keys is not None:  # A small table's rows are each blanked several ways.
                count = min(most // len(tried) + 1, 4 * len(chosen))
                again = np.arange(count, dtype=np.uint64) // np.uint64(len(chosen))
                chosen = np.resize(chosen[bottom_k(self.keys[chosen], count)], count)
                cells = drawn_blanks(self.keys[chosen] + again, column_keys)
            view = self._view(chosen, cells)
            evidence = np.stack([m.evidence(view, self._threads) for m in fold.members], axis=1)
            return self.features.unknown(view.rows), evidence, chosen

        parts = zip(*_each(judge, tried, self._threads), strict=True)
        unknown, evidence, chosen = map(np.concatenate, parts)
        return unknown, np.ascontiguousarray(evidence.swapaxes(0, 1)), self.examples[chosen]

    def importance(self, members: list[Member], weights: np.ndarray) -> np.ndarray:
        """Each column's share in each member that can tell, averaged by the members' weights."""
        view = self._view(
            bottom_k(self.keys, 1 + 2**18 // (len(self.log_prior) * (self.features.n_columns + 64)))
        )
        total = np.zeros(self.features.n_columns)
        for member, weight in zip(members, weights, strict=True):
            own = member.importance(view)
            total += (weight + 0.05) * own / (own.sum() or 1)
        return total

    def _view(self, chosen: np.ndarray, blanked: np.ndarray | None = None) -> View:
        rows = self.examples.rows[chosen]
        if blanked is not None:
            # Only where the blanks would be taken for unknown, and not for answers.
            rows = rows.blanked(blanked & self.features.unknown(rows.blanked(blanked)))
        return View.of(self.features, rows, self.features.unknown(rows))

    def _column_keys(self) -> np.ndarray:
        """They go by what a column holds, since its place and its spelling must not matter."""
        bins = self._bins[: self.features.n_columns, :2000]
        marks = (np.bincount(own)[own].astype(np.uint64) for own in bins)
        return np.array([hash_integers(mark + self.keys[:2000]).sum() for mark in marks], np.uint64)


def _each(work: Callable[..., Result], items: Sequence[object], threads: int) -> list[Result]:
    return map_chunks(lambda at: work(items[at.start]), len(items), 1, threads, say("Tuning"))
