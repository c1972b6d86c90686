"""Fit models on some rows and test them on others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from nearbayes import progress
from nearbayes.classifier import Classifier, Settings, prepare_table, train
from nearbayes.classifier.kinds import kind_of
from nearbayes.classifier.training import audited, prepare
from nearbayes.errors import InputError, notify
from nearbayes.evaluation.comparison import BASELINE, Verdict, compare
from nearbayes.evaluation.scores import Tally
from nearbayes.evaluation.splits import NEVER_TESTED, Splitting, assign_folds, row_keys
from nearbayes.messages import say
from nearbayes.messages.wording import listed
from nearbayes.table.schema import Schema, sorted_levels
from nearbayes.table.table import Table

LISTED_MISTAKES = 10

_Round = tuple[dict[str, np.ndarray], list[int], dict[str, Classifier]]


@dataclass(frozen=True, eq=False)
class TestedRows:
    """What each model said about each row that it had not seen, in the file's order."""

    table: Table
    labels: np.ndarray  # codes of `Evaluation.classes`
    folds: np.ndarray
    probabilities: dict[str, np.ndarray]  # by model: (rows, classes)

    def wrong(self, model: str) -> np.ndarray:
        """Positions, among these rows, of the model's mistakes."""
        return np.flatnonzero(self.probabilities[model].argmax(axis=1) != self.labels)

    def marks(self) -> tuple[Tally, dict[str, list[int]]]:
        return mark_answers(self.table.row_numbers, self.labels, self.probabilities)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The scores, which are all that is kept of a table that streams."""

    target: str
    classes: tuple[str, ...]
    splitting: Splitting | None  # None if the test rows came from a file of their own
    chosen_k: tuple[int, ...]  # by fold, if kNN chose its own
    tally: Tally  # the baseline, then each model
    first_wrong: dict[str, list[int]]  # by model: the numbers of the first rows that it got wrong

    @cached_property
    def verdict(self) -> Verdict:
        return compare(self.tally)

    @property
    def method(self) -> str:
        """What was tested, in a sentence."""
        splitting = self.splitting
        if splitting is None:
            how = say("the test file")
        elif splitting.holdout is not None and splitting.shuffle:
            how = say("a stratified hold-out, seed {seed}", seed=splitting.seed)
        elif splitting.holdout is not None:
            how = say("the first in the file")
        elif splitting.shuffle:
            how = say("{n} stratified folds, seed {seed}", n=splitting.folds, seed=splitting.seed)
        else:
            how = say("{n} stratified folds in file order", n=splitting.folds)
        return say(
            "Predicting {target} for {rows:,} unseen rows ({how}).",
            target=self.target,
            rows=self.tally.scores[BASELINE].rows,
            how=how,
        )


@dataclass(frozen=True, eq=False)
class Evaluation(Outcome):
    tested: TestedRows
    classifiers: list[dict[str, Classifier]]  # by fold and model, if the trial keeps them


@dataclass(frozen=True)
class Trial:
    """Models to compare. Each round audits the columns, scales and tunes on its own rows alone."""

    models: Sequence[Settings]
    use: Sequence[str] = ()
    ignore: Sequence[str] = ()
    threads: int = 1
    keep: bool = False  # the fitted classifiers, so that they can explain their mistakes
    each: Callable[..., Iterable[Any]] = map  # a cluster's map runs the folds side by side

    def split(self, table: Table, splitting: Splitting) -> Evaluation:
        """Test on folds of `table`, or on a hold-out."""
        table = table.labelled()
        target, _ = self._check(table)
        classes = sorted_levels(table.frame[target].unique())
        labels = class_codes(table.frame[target], classes)
        folds = assign_folds(row_keys(table.frame), labels, splitting)
        tested = folds != NEVER_TESTED
        if splitting.holdout is not None:
            warn_of_absent_classes(classes, labels[~tested], labels[tested], splitting)

        # A fold's own commonest class is the one that its test rows lack, which would make the
        # baseline worse than chance. So under cross-validation it sees every label.
        known = labels if tested.all() else labels[~tested]
        probabilities = self._start(known, len(classes), int(tested.sum()))
        chosen_k, kept, rounds = [], [], int(folds.max()) + 1
        work = partial(replace(self, each=map)._fold, table, folds, classes)
        with progress.task(say("Evaluating"), rounds) as advance:
            for fold, (answers, k, fitted) in enumerate(self.each(work, range(rounds))):
                chosen_k += k
                kept.append(fitted)
                for name, answer in answers.items():
                    probabilities[name][folds[tested] == fold] = answer
                advance(1)

        rows = table if tested.all() else table.take(np.flatnonzero(tested))
        result = TestedRows(rows, labels[tested], folds[tested], probabilities)
        return Evaluation(
            target, classes, splitting, tuple(chosen_k), *result.marks(), result, kept
        )

    def against(self, table: Table, read_test: Callable[[Schema], Table]) -> Evaluation:
        """Train on all of `table`. The test rows are read once their columns' kinds are known."""
        table = table.labelled()
        target, schema = self._check(table)
        test = read_test(schema).labelled()
        classes = sorted_levels({*table.frame[target].unique(), *test.frame[target].unique()})
        known, labels = (class_codes(part.frame[target], classes) for part in (table, test))
        warn_of_absent_classes(classes, known, labels, None)

        with progress.task(say("Evaluating")):
            answers, chosen_k, fitted = self._round(table, test.frame, classes)
        probabilities = self._start(known, len(classes), len(test)) | answers
        result = TestedRows(test, labels, np.zeros(len(test), np.int32), probabilities)
        return Evaluation(target, classes, None, tuple(chosen_k), *result.marks(), result, [fitted])

    def _check(self, table: Table) -> tuple[str, Schema]:
        """Give the errors and notices that `fit` would, once, rather than in every fold."""
        schema = audited(
            prepare_table(table, self.threads),
            use=self.use,
            ignore=self.ignore,
            blank_is_level="auto" in map(kind_of, self.models),
        ).schema
        return str(schema.target), schema

    def _start(self, known: np.ndarray, n_classes: int, n_rows: int) -> dict[str, np.ndarray]:
        """The baseline's answers, and room for the models'."""
        shares = np.bincount(known, minlength=n_classes) / len(known)
        empty = {kind_of(settings): np.zeros((n_rows, n_classes)) for settings in self.models}
        return {BASELINE: np.broadcast_to(shares, (n_rows, n_classes))} | empty

    def _fold(self, table: Table, folds: np.ndarray, classes: tuple[str, ...], fold: int) -> _Round:
        training, test = (
            table.take(np.flatnonzero(folds != fold)),
            table.frame.filter(folds == fold),
        )
        try:
            return self._round(training, test, classes)
        except InputError as mistake:
            raise InputError(
                f"With {len(test):,} of {len(table):,} rows set aside to test on: {mistake}"
            ) from mistake

    def _round(self, training: Table, test: pl.DataFrame, classes: tuple[str, ...]) -> _Round:
        """Each model's probabilities for `test`, any k that kNN chose, and what is to be kept."""
        frame, target = training.frame, str(training.target)
        prepared = prepare(frame.drop(target), frame[target], threads=self.threads)
        prepared = replace(prepared, row_numbers=training.row_numbers)
        seen = class_codes(prepared.classes.tolist(), classes)
        answers, chosen_k, classifiers = {}, [], {}
        for settings in self.models:
            kind = kind_of(settings)
            answers[kind] = np.zeros((len(test), len(classes)))
            if len(seen) == 1:  # The test rows took every row of the other classes.
                answers[kind][:, seen] = 1
            else:
                kept = audited(
                    prepared,
                    use=self.use,
                    ignore=self.ignore,
                    blank_is_level=kind == "auto",
                    quiet=True,
                )
                fitted = train(kept, settings, self.threads)
                answers[kind][:, seen] = fitted.probabilities(test.drop(target), self.threads)
                if kind == "knn" and fitted.model.choice:
                    chosen_k.append(fitted.model.k)
                if self.keep:
                    classifiers[kind] = fitted
        return answers, chosen_k, classifiers


def mark_answers(
    row_numbers: np.ndarray, labels: np.ndarray, probabilities: dict[str, np.ndarray]
) -> tuple[Tally, dict[str, list[int]]]:
    """The scores, and by model the numbers of the first rows that it got wrong."""
    first_wrong = {
        model: row_numbers[shares.argmax(axis=1) != labels][:LISTED_MISTAKES].tolist()
        for model, shares in probabilities.items()
    }
    return Tally.of(labels, probabilities), first_wrong


def class_codes(labels: pl.Series | list[str], classes: tuple[str, ...]) -> np.ndarray:
    return pl.Series(labels).cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int32)


def warn_of_absent_classes(
    classes: tuple[str, ...], training: np.ndarray, test: np.ndarray, splitting: Splitting | None
) -> None:
    """`training` and `test` hold the codes of the classes that are present, repeated or not."""

    def absent_from(labels: np.ndarray) -> str:
        absent = np.flatnonzero(np.bincount(labels, minlength=len(classes)) == 0)
        return listed([classes[code] for code in absent])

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
