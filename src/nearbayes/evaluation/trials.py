"""Fit models on some rows and test them on others, whether the table is held whole or streams."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes import progress
from nearbayes.classifier.fitted import Classifier
from nearbayes.classifier.training import Overrides
from nearbayes.errors import InputError, notify
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.outcome import HeldOut, Marks, Outcome
from nearbayes.evaluation.scores import Answers
from nearbayes.evaluation.splits import NEVER_TESTED, Splitting, assign_folds
from nearbayes.messages import say
from nearbayes.messages.wording import listed
from nearbayes.runner import Runner
from nearbayes.scale.fitting import Candidate, Fitter
from nearbayes.scale.outline import Classes, Findings
from nearbayes.scale.parts import Batch, Parts
from nearbayes.table.hashing import frame_keys
from nearbayes.table.labels import spelled_as
from nearbayes.table.schema import Schema, sorted_levels


class _Round(NamedTuple):
    marks: Marks
    chosen: dict[str, dict[str, int]]
    classifiers: dict[str, Classifier]


@dataclass(frozen=True)
class Trial:
    """Models to compare. Each round audits the columns, scales and tunes on its own rows alone."""

    models: Mapping[str, Candidate]
    overrides: Overrides = field(default_factory=Overrides)
    keep: bool = False  # the fitted classifiers, so that they can explain their mistakes

    def split(self, parts: Parts, splitting: Splitting, runner: Runner | None = None) -> Outcome:
        """Test on folds or a hold-out. `runner` takes the folds of a whole table side by side."""
        with parts.spooled() as parts:
            classes = sorted_levels(self._check(parts)[1])
            folds, known = _deal(parts, classes, splitting)
            work = partial(self._fold, parts, folds, classes, known)
            each, rounds = runner.map if runner and parts.in_memory else map, []
            with progress.task(say("Evaluating"), count := int(folds.max()) + 1) as advance:
                for found in each(work, range(count)):
                    rounds.append(found)
                    advance(1)
        return _outcome(parts, classes, splitting, rounds)

    def against(self, parts: Parts, read_test: Callable[[Schema], Parts]) -> Outcome:
        """Train on all the rows. The test rows are read once their columns' kinds are known."""
        test = read_test(self._check(parts)[0])
        if not test.in_memory:
            Findings.of(test).tell(test)
        sides = [side.fold(say("Counting"), Classes.of, Classes.merged) for side in (parts, test)]
        learned, written = (side.labels for side in sides)
        codes = spelled_as(learned, written)
        sides[1] = replace(sides[1], labels=np.where(codes < 0, written, learned[codes]))
        test = test.relabelled(dict(zip(written, sides[1].labels, strict=True)))
        classes = sorted_levels({label for side in sides for label in side.labels})
        known, tested = (
            np.bincount(class_codes(side.labels.tolist(), classes), side.counts, len(classes))
            for side in sides
        )
        _warn_of_absent_classes(classes, known, tested, None)
        with progress.task(say("Evaluating")):
            return _outcome(parts, classes, None, [self._round(parts, test, classes, known, 0)])

    def _check(self, parts: Parts) -> tuple[Schema, np.ndarray]:
        """Give the errors and notices that `fit` would, once, rather than in every fold."""
        reads_blanks = any(model.kind.reads_blanks for model in self.models.values())
        training = Fitter(parts, self.overrides).audited(reads_blanks)
        return training.schema, training.classes

    def _fold(
        self,
        parts: Parts,
        folds: np.ndarray,
        classes: tuple[str, ...],
        known: np.ndarray,
        fold: int,
    ) -> _Round:
        training, test = parts.only(folds != fold), parts.only(folds == fold)
        try:
            return self._round(training, test, classes, known, fold)
        except InputError as mistake:
            raise InputError(
                say(
                    "With {rows:,} of {rows2:,} rows set aside to test on: {mistake}",
                    rows=test.rows,
                    rows2=parts.rows,
                    mistake=mistake,
                )
            ) from mistake

    def _round(
        self, training: Parts, test: Parts, classes: tuple[str, ...], known: np.ndarray, fold: int
    ) -> _Round:
        """`known` has the rows of each class that the baseline goes by."""
        fitter, threads = Fitter(training, self.overrides, quiet=True), test.runner.threads
        # If the test rows took every row of the other classes, there is nothing to fit.
        sole = fitter.whole.classes if fitter.whole and len(fitter.whole.classes) == 1 else None
        fitted = {name: fitter.fit(model) for name, model in self.models.items() if sole is None}
        keep = test.in_memory

        def mark(batch: Batch) -> Marks:
            shape = len(batch), len(classes)
            answers = {BASELINE: Answers.of(np.broadcast_to(known / known.sum(), shape))}
            if sole is not None:
                certain = np.broadcast_to(np.equal(classes, sole[0]) * 1.0, shape)
                answers |= dict.fromkeys(self.models, Answers.of(certain))
            for name, classifier in fitted.items():
                seen, shares = class_codes(classifier.class_names, classes), np.zeros(shape)
                shares[:, seen] = own = classifier.probabilities(batch.X, threads)
                answers[name] = Answers(shares, seen[classifier.decide(own)])
            folds, labels = np.full(len(batch), fold), class_codes(batch.y, classes)
            return Marks.of(HeldOut(batch.row_numbers, folds, labels, answers), keep)

        chosen = {name: classifier.model.chosen for name, classifier in fitted.items()}
        return _Round(test.fold(say("Testing"), mark, add), chosen, fitted if self.keep else {})


def _outcome(
    parts: Parts, classes: tuple[str, ...], splitting: Splitting | None, rounds: list[_Round]
) -> Outcome:
    marks, chosen, classifiers = zip(*rounds, strict=True)
    by_fold: dict[str, dict[str, list[int]]] = {}
    for name, settings in (pair for each in chosen for pair in each.items()):
        for setting, value in settings.items():
            by_fold.setdefault(name, {}).setdefault(setting, []).append(value)
    target = str(parts.schema.target)
    return Outcome(target, classes, splitting, reduce(add, marks), by_fold, list(classifiers))


def _deal(
    parts: Parts, classes: tuple[str, ...], splitting: Splitting
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold, and the rows of each class that the baseline may see.

    Stratified folds rank every row within its class, so this step holds a key for each row.
    """

    def measure(batch: Batch) -> list[tuple[np.ndarray, ...]]:
        keys = frame_keys(batch.X.hstack([batch.y]))
        return [(batch.row_numbers, keys, class_codes(batch.y, classes))]

    numbers, keys, labels = map(
        np.concatenate, zip(*parts.fold(say("Splitting"), measure, add), strict=True)
    )
    labelled = np.zeros(parts.rows or 0, bool)
    labelled[numbers] = True
    del numbers
    dealt = assign_folds(keys, labels, splitting)
    folds = np.full(len(labelled), NEVER_TESTED, np.min_scalar_type(-splitting.folds))
    folds[labelled] = dealt
    # A fold's own commonest class is the one that its test rows lack, which would make the
    # baseline worse than chance. So under cross-validation it sees every label.
    known = np.bincount(labels, minlength=len(classes))
    if splitting.holdout is not None:
        tested = np.bincount(labels[dealt != NEVER_TESTED], minlength=len(classes))
        _warn_of_absent_classes(classes, known := known - tested, tested, splitting)
    return folds, known


def class_codes(labels: pl.Series | Sequence[str], classes: tuple[str, ...]) -> np.ndarray:
    return pl.Series(labels).cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int32)


def _warn_of_absent_classes(
    classes: tuple[str, ...], training: np.ndarray, test: np.ndarray, splitting: Splitting | None
) -> None:
    """`training` and `test` hold the rows of each class."""

    def absent_from(counts: np.ndarray) -> str:
        return listed([classes[code] for code in np.flatnonzero(counts == 0)])

    advice = ""
    if splitting and not splitting.shuffle:
        advice = " " + say("If the file is sorted by label, drop --no-shuffle.")
    if names := absent_from(training):
        notify(
            say("The training rows lack these classes, so none is predicted: {names}.", names=names)
            + advice
        )
    if names := absent_from(test):
        notify(
            say("The test rows lack these classes, so the scores skip them: {names}.", names=names)
            + advice
        )
