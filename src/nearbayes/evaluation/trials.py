"""Fit models on some rows and test them on others, whether the table is held whole or streams."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.labels import match_classes
from nearbayes.data.schema import Column, Schema, sorted_levels
from nearbayes.evaluation.columns import class_codes
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.dealing import Deal, class_weights, warn_of_absent_classes
from nearbayes.evaluation.held_out import HeldOut, Marks, share_to_keep
from nearbayes.evaluation.outcome import Goal, Outcome
from nearbayes.evaluation.overlap import Overlap
from nearbayes.evaluation.row_keys import RowKeys
from nearbayes.evaluation.scores import Answers
from nearbayes.evaluation.splits import Splitting
from nearbayes.evaluation.stricter import StricterTest
from nearbayes.models.decision import DecisionRule
from nearbayes.pipeline.aims import Aim, OutOfReach
from nearbayes.pipeline.dataset.fitting import Candidate, Fitter, Streamed
from nearbayes.pipeline.dataset.outline import Classes, Findings
from nearbayes.pipeline.dataset.parts import Batch, Parts
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.training import Training

_LATEST_SHARE = 0.2
# Reads the test rows by a schema, and with those of the other columns that they have.
ReadTest = Callable[[Schema, list[Column]], Parts]


class _Round(NamedTuple):
    marks: Marks
    chosen: dict[str, dict[str, float]]
    classifiers: dict[str, Classifier]


class _Hopeless(OutOfReach):
    """Its arguments are the message, and the model that cannot meet the target."""


@dataclass(frozen=True)
class Trial:
    """Models to compare. Each round audits, scales, tunes and sets a rule on its rows alone."""

    models: Mapping[str, Candidate]
    overrides: ColumnOverrides = field(default_factory=ColumnOverrides)
    keep: bool = False  # the fitted classifiers, so that they can explain their answers

    def split(self, parts: Parts, splitting: Splitting, runner: Runner | None = None) -> Outcome:
        """Test on folds or a hold-out. `runner` takes the folds of a whole table side by side.

        A shuffled split keeps a repeating identifier and copies together. An unshuffled one is
        just as the user asked.
        """
        with parts.spooled() as parts:
            fitter = Fitter(parts, self.overrides, advises_on_splits=not splitting.shuffle)
            training = self._checked(fitter)
            classes = sorted_levels(training.classes)
            rows = RowKeys.of(parts, training.schema, classes)
            if not splitting.shuffle:
                return self._on_folds(parts, rows, classes, splitting, runner)
            group, time, _ = training.dependence
            if group and parts.design.group is None:
                rows = rows.grouped_by(parts, group.name)
            if parts.design.time is not None:
                return self._on_folds(parts, rows, classes, splitting, runner)
            together = rows
            if parts.design.find_group:
                together = rows.with_copies_together(parts, training.schema)
            outcome = self._on_folds(parts, together, classes, splitting, runner)
            if not time:
                return outcome
            return self._on_latest(parts, rows.ordered_by(parts, time.name), outcome)

    def _on_folds(
        self,
        parts: Parts,
        rows: RowKeys,
        classes: tuple[str, ...],
        splitting: Splitting,
        runner: Runner | None = None,
    ) -> Outcome:
        deal = Deal.of(rows, classes, splitting)
        each = runner.map if runner and parts.in_memory else map

        def rounds(trial: Trial, goal: Goal) -> Iterator[_Round]:
            with progress.task(say("Evaluating"), len(deal.folds)) as advance:
                for found in each(partial(trial._fold, parts, deal, goal), range(len(deal.folds))):
                    yield found
                    advance(1)

        outcome = self._outcome(parts, classes, deal.known, splitting, rounds)
        return replace(outcome, design=deal.design, copies=deal.copies)

    def _on_latest(self, parts: Parts, rows: RowKeys, ordinary: Outcome) -> Outcome:
        """The same models, trained on the earlier rows and tested on the latest."""
        splitting = ordinary.splitting or Splitting()
        splitting = replace(splitting, holdout=splitting.holdout or _LATEST_SHARE)
        models = {name: model for name, model in self.models.items() if name in ordinary.scores}
        trial = replace(self, models=models)
        try:
            with notices_collected() as notices:
                latest = trial._on_folds(parts, rows, ordinary.classes, splitting)
        except InputError as error:
            time = rows.design.time
            notify(say("The latest rows by {time} were not tested. {why}", time=time, why=error))
            return ordinary
        stricter = StricterTest(ordinary, latest)
        for notice in notices if stricter.leads else ():
            notify(notice)
        return stricter.outcome()

    def against(self, parts: Parts, read_test: ReadTest) -> Outcome:
        """Train on all the rows. The test rows are read once their columns' kinds are known."""
        fitter = Fitter(parts, self.overrides, advises_on_splits=False)
        training = self._checked(fitter)
        group, time, _ = training.dependence
        optional = [column for column in (group, time) if column]
        test = read_test(parts.design.with_design_columns(training.schema), optional)
        if not test.in_memory:
            Findings.of(test).tell(test)
        sides = [side.fold(say("Counting"), Classes.of, Classes.merged) for side in (parts, test)]
        learned, written = (side.labels for side in sides)
        codes = match_classes(learned, written)
        sides[1] = replace(sides[1], labels=np.where(codes < 0, written, learned[codes]))
        test = test.relabelled(dict(zip(written, sides[1].labels, strict=True)))
        classes = sorted_levels({label for side in sides for label in side.labels})
        known, tested = (class_weights(side, classes) for side in (parts, test))
        warn_of_absent_classes(classes, known, tested, None)

        overlap = Overlap.of(parts, test, training.schema, training.dependence, classes)
        fitted: dict[str, Classifier] = {}

        def outcome_on(rows: Parts) -> Outcome:
            def rounds(trial: Trial, goal: Goal) -> Iterator[_Round]:
                with progress.task(say("Evaluating")):
                    yield trial._round(fitter, rows, goal, 0, rows.rows, fitted)

            models = {name: self.models[name] for name in fitted} or self.models
            return replace(self, models=models)._outcome(parts, classes, known, None, rounds)

        outcome = outcome_on(test)
        if not overlap.rows:
            return outcome
        rest = outcome_on(test.only(overlap.rest)) if overlap.rest.any() else None
        return StricterTest(outcome, rest, overlap).outcome()

    def _outcome(
        self,
        parts: Parts,
        classes: tuple[str, ...],
        known: np.ndarray,
        splitting: Splitting | None,
        rounds: Callable[["Trial", Goal], Iterable[_Round]],
    ) -> Outcome:
        labels = np.array(classes, object)
        models = {
            name: model._replace(aim=model.aim.settled(labels, known)) if model.aim.given else model
            for name, model in self.models.items()
        }
        goal = Goal(classes, known, next((m.aim for m in models.values() if m.aim.given), Aim()))
        while True:
            try:
                marks, chosen, classifiers = zip(
                    *rounds(replace(self, models=models), goal), strict=True
                )
                break
            except _Hopeless as hopeless:
                why, name = hopeless.args
                del models[name]
                if not models:
                    raise InputError(f"{name}: {why}") from None
                notify(say("Left out {model}. {why}", model=name, why=why))
        by_fold: dict[str, dict[str, list[float]]] = {}
        for name, settings in (pair for each in chosen for pair in each.items()):
            for setting, value in settings.items():
                by_fold.setdefault(name, {}).setdefault(setting, []).append(value)
        target, total = str(parts.schema.target), reduce(add, marks)
        return Outcome(target, goal, splitting, parts.design, total, by_fold, list(classifiers))

    def _checked(self, fitter: Fitter) -> Training | Streamed:
        """Give the errors and notices that `fit` would, once, rather than in every fold."""
        return fitter.audited(any(model.kind.uses_missingness for model in self.models.values()))

    def _fold(self, parts: Parts, deal: Deal, goal: Goal, fold: int) -> _Round:
        training, test = map(parts.only, deal.masks(fold))
        try:
            fitter = Fitter(training, self.overrides, quiet=True)
            return self._round(fitter, test, goal, fold, deal.tested, {}, deal.groups)
        except _Hopeless:
            raise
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
        self,
        fitter: Fitter,
        test: Parts,
        goal: Goal,
        fold: int,
        tested: int | None,
        fitted: dict[str, Classifier],
        groups: np.ndarray | None = None,
    ) -> _Round:
        """`tested` counts the test rows of all the rounds. Models not yet in `fitted` are added."""
        threads = test.runner.threads
        # If the test rows took every row of the other classes, there is nothing to fit.
        sole = fitter.whole.classes if fitter.whole and len(fitter.whole.classes) == 1 else None
        classes = goal.classes
        for name, model in self.models.items() if sole is None else ():
            try:
                if name not in fitted:
                    with notices_collected() if model.aim.targets else nullcontext():
                        fitted[name] = fitter.fit(model)
            except OutOfReach as error:
                raise _Hopeless(str(error), name) from None
        share = 1 if test.in_memory else share_to_keep(tested, len(classes) * (len(fitted) + 1))

        def mark(batch: Batch) -> Marks:
            shape, prior = (len(batch), len(classes)), goal.counts / goal.counts.sum()
            guess = np.full(len(batch), DecisionRule(costs=goal.costs).decide(prior))
            answers = {BASELINE: Answers(np.broadcast_to(prior, shape), guess)}
            for name, model in self.models.items():
                if sole is None:
                    answers[name] = _answers(fitted[name], batch, classes, threads)
                else:
                    held = np.broadcast_to(np.equal(classes, sole[0]), shape)
                    answers[name] = Answers.of(held * 1.0)._replace(
                        sets=held if model.aim.coverage else None
                    )
            folds, labels = np.full(len(batch), fold), class_codes(batch.y, classes)
            beside = batch.beside
            if groups is not None:
                beside = beside | {"groups": groups[batch.row_numbers]}
            return Marks.of(HeldOut(batch.row_numbers, folds, labels, answers, beside), share)

        chosen = {name: _chosen(classifier) for name, classifier in fitted.items()}
        return _Round(test.fold(say("Testing"), mark, add), chosen, fitted if self.keep else {})


def _answers(
    classifier: Classifier, batch: Batch, classes: tuple[str, ...], threads: int
) -> Answers:
    """Among all the classes, some of which the classifier may not have seen."""
    seen, own = (
        class_codes(classifier.class_names, classes),
        classifier.probabilities(batch.X, threads),
    )

    def widened(values: np.ndarray) -> np.ndarray:
        wide = np.zeros((len(values), len(classes)), values.dtype)
        wide[:, seen] = values
        return wide

    sets = (classifier.rule or DecisionRule()).sets(own)
    return Answers(
        widened(own), seen[classifier.decide(own)], None if sets is None else widened(sets)
    )


def _chosen(classifier: Classifier) -> dict[str, float]:
    chosen: dict[str, float] = dict(classifier.model.chosen)
    rule = classifier.rule or DecisionRule()
    if rule.threshold is not None and rule.asked.keys() & {"recall", "precision", "top"}:
        chosen["threshold"] = rule.threshold
    return chosen
