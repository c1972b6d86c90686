"""Everything that the report says, as plain data."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearbayes.cells.matching import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.audit.report import Audit, audit, redacted, withheld_names
from nearbayes.data.audit.warnings import numeric_category_warnings
from nearbayes.data.schema import LeftOut, Schema
from nearbayes.evaluation.finding import of_the_split
from nearbayes.evaluation.importance import Importance, importance
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.report import views
from nearbayes.evaluation.report.telling import telling_columns, telling_pair, telling_words
from nearbayes.evaluation.trials import Trial
from nearbayes.io.table import TypedTable
from nearbayes.models.description import TermPlots
from nearbayes.models.explanation.base import Explanation
from nearbayes.models.protocol import KChoice
from nearbayes.pipeline.aims import Aim
from nearbayes.pipeline.dataset.fitting import Candidate, whole_training
from nearbayes.pipeline.dataset.parts import Parts
from nearbayes.pipeline.explaining import explain
from nearbayes.pipeline.training import Training
from nearbayes.text.placeholders import masked

_DISTRIBUTIONS, _MISTAKES, _SHUFFLED = 6, 8, 30
_REGION_CLASSES, _REGION_ROWS = 8, 5_000


@dataclass(frozen=True)
class Mistake:
    row: int  # in its file, from 1
    true: str
    predicted: str
    probability: float
    explanation: Explanation


@dataclass(frozen=True, eq=False)
class Summary:
    source: str  # the line on what was read
    audit: Audit
    warnings: list[str]
    evaluation: Outcome
    telling: dict[str, float]
    k_choice: KChoice | None  # if kNN was tested
    distributions: list[views.Distribution]
    class_words: dict[str, dict[str, list[str]]]  # the telling ones, by text column and class
    regions: views.Regions | None  # unless every column is text
    mistakes: list[Mistake]
    importance: list[Importance]
    drawings: TermPlots | None  # if a scorecard was tested


def summarize(
    table: TypedTable,
    parts: Parts,
    tested: TypedTable,
    trial: Trial,
    evaluation: Outcome,
    threads: int,
) -> Summary:
    """`evaluation` is the result of `trial`, with its classifiers kept. `parts` is `table`."""
    models = {name: own for name, own in trial.models.items() if name in evaluation.scores}
    best = evaluation.verdict.best
    features, labels = table.frame.drop(evaluation.target), table.frame[evaluation.target]
    with progress.task(say("Summarising")), notices_collected():  # The trial gave them already.
        reads_blanks = any(model.kind.uses_missingness for model in models.values())
        found = audit(
            features,
            labels,
            **trial.overrides._asdict(),
            design=evaluation.design,
            advises_on_splits=False,
            blank_is_level=reads_blanks,
        )
        training = whole_training(parts).with_texts(trial.overrides)
        warnings = _warnings(table, found, training.schema, evaluation)
        training = _only(training, [column.name for column in found.columns if column.used])
        telling = telling_columns(training)
        ranked = list(telling)
        words = telling_words(training)
        plain = [name for name in ranked if name not in words]
        drawn = [name for name in plain[:_DISTRIBUTIONS] if telling[name] > 0.005] or plain[:1]
        with_k = (
            model._replace(aim=Aim()).fit(training, threads)
            for model in models.values()
            if model.kind.has_k
        )
        return Summary(
            table.description,
            replace(found, columns=tuple(map(redacted, found.columns))),
            warnings,
            evaluation,
            telling,
            next((fitted.model.error_by_k(threads) for fitted in with_k), None),
            [views.distribution(training, name) for name in drawn],
            words,
            _regions(_only(training, plain), plain, models[best], threads) if plain else None,
            _confident_mistakes(evaluation, tested, threads),
            importance(evaluation, tested.frame, best, threads, ranked[:_SHUFFLED]),
            _drawings(evaluation),
        )


def _warnings(table: TypedTable, found: Audit, schema: Schema, evaluation: Outcome) -> list[str]:
    """Without those that quote a column whose values are withheld."""
    withheld = withheld_names(found.columns)
    columns = tuple(column for column in schema.columns if column.name in withheld)
    quoting = numeric_category_warnings(replace(schema, columns=columns))
    warnings = [warning for warning in found.warnings if warning not in quoting]
    warnings += [words.notice(name) for name, words in table.strays.items() if name not in withheld]
    tested = np.count_nonzero(np.bincount(evaluation.held_out.labels))
    if tested < (count := len(evaluation.classes)):
        text = say(
            "The test rows cover only {tested} of {count} classes.", tested=tested, count=count
        )
        warnings.insert(0, text)
    return [*of_the_split(evaluation), *warnings]


def _drawings(evaluation: Outcome) -> TermPlots | None:
    """Of a model that was tested in the last fold, which has the most training rows if any has."""
    drawn = (fitted.describe().drawings() for fitted in evaluation.classifiers[-1].values())
    return next(filter(None, drawn), None)


def _only(training: Training, names: list[str]) -> Training:
    others = {column.name for column in training.schema.columns} - set(names)
    return training.without([LeftOut(name, "ignored") for name in others])


def _regions(
    training: Training, ranked: list[str], model: Candidate, threads: int
) -> views.Regions:
    """What the model makes of the best two columns, and of as many classes as colours can tell."""
    examples = training.examples
    shown = views.commonest(examples.class_counts, _REGION_CLASSES)
    members = np.flatnonzero(np.isin(examples.labels, shown))
    if len(members) > _REGION_ROWS:
        members = np.random.default_rng(0).choice(members, _REGION_ROWS, replace=False)
    labels = np.searchsorted(shown, examples.labels[members]).astype(np.int32)
    examples = replace(examples[members], labels=labels, n_classes=len(shown))
    sample = Training(training.schema, training.classes[shown], examples)
    sample = _only(sample, telling_pair(sample, ranked))
    try:
        fitted = model.fit(sample, threads)
    except InputError:  # The settings need more rows, classes or columns than are drawn.
        fitted = sample.fit(model.kind.from_options({}, 0), threads)
    return views.regions(fitted, sample, threads)


def _with_placeholders(row: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The model reads a masked text as it does the original."""
    texts = [column.name for column in schema.bag_columns if column.kind == "text"]
    for name in find_columns(texts, row.columns).values():
        if isinstance(text := row[name][0], str):
            row = row.with_columns(pl.Series(name, [masked(text)]))
    return row


def _confident_mistakes(evaluation: Outcome, tested: TypedTable, threads: int) -> list[Mistake]:
    """Each is explained by the classifier that made it, which never saw the row."""
    rows, best, classes = evaluation.held_out, evaluation.verdict.best, evaluation.classes
    answers, wrong = rows.answers[best], rows.wrong(best)
    confidence, predictions = answers.confidence, answers.predictions
    mistakes = []
    for at in wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES]]:
        classifier = evaluation.classifiers[rows.folds[at]].get(best)
        if classifier:  # None was fitted if the training rows had a single class.
            row = tested.frame.drop(evaluation.target).slice(int(at), 1)
            row = _with_placeholders(row, classifier.schema)
            mistakes.append(
                Mistake(
                    int(rows.row_numbers[at]) + 1,
                    classes[rows.labels[at]],
                    classes[predictions[at]],
                    float(confidence[at]),
                    explain(classifier, row, threads, first_row=1)[0],
                )
            )
    return mistakes
