"""Evaluating naive Bayes on a table in parts, with the same folds and scores as in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import cast

import numpy as np

from nearbayes import progress
from nearbayes.bayes.settings import BayesSettings
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.scores import Tally
from nearbayes.evaluation.splits import NEVER_TESTED, Splitting, assign_folds, row_keys
from nearbayes.evaluation.trials import (
    LISTED_MISTAKES,
    Outcome,
    Trial,
    class_codes,
    mark_answers,
    warn_of_absent_classes,
)
from nearbayes.messages import say
from nearbayes.scale.bayes import fit_bayes
from nearbayes.scale.outline import Findings, Outline, audit_file
from nearbayes.scale.parts import Batch, Parts
from nearbayes.scale.runner import Runner
from nearbayes.table.scan import Scan
from nearbayes.table.schema import Schema, sorted_levels


@dataclass(frozen=True)
class _Marks:
    tally: Tally
    first_wrong: dict[str, list[int]]

    def __add__(self, other: "_Marks") -> "_Marks":
        first_wrong = {
            name: sorted(rows + other.first_wrong[name])[:LISTED_MISTAKES]
            for name, rows in self.first_wrong.items()
        }
        return _Marks(self.tally + other.tally, first_wrong)

    def outcome(self, scan: Scan, classes: tuple[str, ...], splitting: Splitting | None) -> Outcome:
        target = str(scan.schema.target)
        return Outcome(target, classes, splitting, (), self.tally, self.first_wrong)


@dataclass(frozen=True)
class StreamedTrial:
    """Runs a `Trial` of naive Bayes alone. Each round audits the columns on its own rows."""

    trial: Trial
    runner: Runner

    def split(self, scan: Scan, splitting: Splitting) -> Outcome:
        with Parts.of(scan, self.runner).spooled() as parts:
            classes = sorted_levels(self._audit(parts, scan).classes.labels)
            folds, known = _deal(parts, scan.rows, classes, splitting)
            marks, rounds = [], int(folds.max()) + 1
            with progress.task(say("Evaluating"), rounds) as advance:
                for fold in range(rounds):
                    training, test = parts.only(folds != fold), parts.only(folds == fold)
                    outline = self._audit(training, scan, quiet=True)
                    marks.append(self._round(training, outline, test, classes, known))
                    advance(1)
        return reduce(add, marks).outcome(scan, classes, splitting)

    def against(self, scan: Scan, scan_test: Callable[[Schema], Scan]) -> Outcome:
        training = Parts.of(scan, self.runner)
        outline = self._audit(training, scan)
        test = Parts.of(test_scan := scan_test(outline.schema), self.runner)
        found = Findings.of(test)
        found.tell(test_scan)
        classes = sorted_levels({*outline.classes.labels, *found.classes.labels})
        known, tested = (
            np.bincount(class_codes(side.labels.tolist(), classes), side.counts, len(classes))
            for side in (outline.classes, found.classes)
        )
        warn_of_absent_classes(classes, np.flatnonzero(known), np.flatnonzero(tested), None)
        return self._round(training, outline, test, classes, known).outcome(scan, classes, None)

    def _audit(self, parts: Parts, scan: Scan, quiet: bool = False) -> Outline:
        return audit_file(parts, scan, use=self.trial.use, ignore=self.trial.ignore, quiet=quiet)

    def _round(
        self,
        training: Parts,
        outline: Outline,
        test: Parts,
        classes: tuple[str, ...],
        known: np.ndarray,
    ) -> _Marks:
        """`known` has the rows of each class that the baseline goes by."""
        settings = cast(BayesSettings, self.trial.models[0])
        fitted, threads = fit_bayes(training, outline, settings), self.runner.threads
        seen = class_codes(fitted.classes.tolist(), classes)

        def mark(batch: Batch) -> _Marks:
            labels, answers = class_codes(batch.y, classes), np.zeros((len(batch), len(classes)))
            answers[:, seen] = fitted.probabilities(batch.X, threads)
            given = {
                BASELINE: np.broadcast_to(known / known.sum(), answers.shape),
                "bayes": answers,
            }
            return _Marks(*mark_answers(batch.row_numbers, labels, given))

        return test.fold(say("Testing"), mark, add)


def _deal(
    parts: Parts, rows: int, classes: tuple[str, ...], splitting: Splitting
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold, and the rows of each class that the baseline may see.

    Stratified folds rank every row within its class, so this step holds a key for each row.
    """

    def measure(batch: Batch) -> list[tuple[np.ndarray, ...]]:
        keys = row_keys(batch.X.hstack([batch.y]))
        return [(batch.row_numbers, keys, class_codes(batch.y, classes))]

    numbers, keys, labels = map(
        np.concatenate, zip(*parts.fold(say("Splitting"), measure, add), strict=True)
    )
    labelled = np.zeros(rows, bool)
    labelled[numbers] = True
    del numbers
    dealt = assign_folds(keys, labels, splitting)
    folds = np.full(rows, NEVER_TESTED, np.min_scalar_type(-splitting.folds))
    folds[labelled] = dealt
    if splitting.holdout is not None:
        labels, tested = labels[dealt == NEVER_TESTED], labels[dealt != NEVER_TESTED]
        warn_of_absent_classes(classes, labels, tested, splitting)
    return folds, np.bincount(labels, minlength=len(classes))
