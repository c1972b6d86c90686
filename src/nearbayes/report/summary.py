"""Everything that the report says, as plain data."""

from dataclasses import dataclass, replace

import numpy as np

from nearbayes import progress
from nearbayes.classifier import Settings, prepare_table, train
from nearbayes.classifier.kinds import kind_of
from nearbayes.classifier.training import Training
from nearbayes.evaluation.trials import Evaluation, Trial
from nearbayes.explanation import Explanation, explain
from nearbayes.knn.choice import KChoice
from nearbayes.knn.settings import KNNSettings
from nearbayes.messages import say
from nearbayes.report import views
from nearbayes.report.telling import telling_columns, telling_pair
from nearbayes.table import encoding
from nearbayes.table.audit.summary import Audit, audit
from nearbayes.table.schema import LeftOut
from nearbayes.table.table import Table

_DISTRIBUTIONS, _MISTAKES = 6, 8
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
    evaluation: Evaluation
    telling: dict[str, float]
    k_choice: KChoice | None  # if kNN was tested
    distributions: list[views.Distribution]
    regions: views.Regions
    mistakes: list[Mistake]


def summarize(table: Table, trial: Trial, evaluation: Evaluation) -> Summary:
    """`evaluation` is the result of `trial` on `table`, with its classifiers kept."""
    models = {kind_of(settings): settings for settings in trial.models}
    features, labels = table.frame.drop(evaluation.target), table.frame[evaluation.target]
    with progress.task(say("Summarising")):
        found = audit(
            features, labels, use=trial.use, ignore=trial.ignore, blank_is_level="auto" in models
        )
        training = prepare_table(table, trial.threads)
        training = _only(training, [column.name for column in found.columns if column.used])
        telling = telling_columns(training)
        ranked = list(telling)
        drawn = [name for name in ranked[:_DISTRIBUTIONS] if telling[name] > 0.005] or ranked[:1]
        k_choice = None
        if "knn" in models:
            knn = train(training, models["knn"], trial.threads).model
            k_choice = knn.choice or knn.score_each_k(trial.threads)
        return Summary(
            table.description,
            found,
            _warnings(table, found, evaluation),
            evaluation,
            telling,
            k_choice,
            [views.distribution(training, name) for name in drawn],
            _regions(training, ranked, models[evaluation.verdict.best], trial.threads),
            _confident_mistakes(evaluation, trial.threads),
        )


def _warnings(table: Table, found: Audit, evaluation: Evaluation) -> list[str]:
    warnings = [*found.warnings, *(words.notice(name) for name, words in table.strays.items())]
    tested = np.count_nonzero(np.bincount(evaluation.tested.labels))
    if tested < (count := len(evaluation.classes)):
        text = say(
            "The test rows cover only {tested} of {count} classes.", tested=tested, count=count
        )
        warnings.insert(0, text)
    return warnings


def _only(training: Training, names: list[str]) -> Training:
    kept = set(names)
    others = [LeftOut(c.name, "ignored") for c in training.schema.columns if c.name not in kept]
    schema, rows = encoding.leave_out(training.schema, training.rows, others)
    return replace(training, schema=schema, rows=rows)


def _regions(
    training: Training, ranked: list[str], settings: Settings, threads: int
) -> views.Regions:
    """What these settings make of the best two columns, and as many classes as colours can tell."""
    shown = views.commonest(np.bincount(training.labels), _REGION_CLASSES)
    members = np.flatnonzero(np.isin(training.labels, shown))
    if len(members) > _REGION_ROWS:
        members = np.random.default_rng(0).choice(members, _REGION_ROWS, replace=False)
    labels = np.searchsorted(shown, training.labels[members]).astype(np.int32)
    sample = Training(training.schema, training.rows[members], training.classes[shown], labels)
    sample = _only(sample, telling_pair(sample, ranked))
    if isinstance(settings, KNNSettings) and isinstance(settings.n_neighbors, int):
        settings = replace(settings, n_neighbors=min(settings.n_neighbors, len(members)))
    return views.regions(train(sample, settings, threads), sample, threads)


def _confident_mistakes(evaluation: Evaluation, threads: int) -> list[Mistake]:
    """Each is explained by the classifier that made it, which never saw the row."""
    tested, best, classes = evaluation.tested, evaluation.verdict.best, evaluation.classes
    probabilities, wrong = tested.probabilities[best], tested.wrong(best)
    features = tested.table.frame.drop(evaluation.target)
    mistakes = []
    for at in wrong[np.argsort(-probabilities[wrong].max(axis=1), kind="stable")[:_MISTAKES]]:
        classifier = evaluation.classifiers[tested.folds[at]].get(best)
        if classifier:  # None was fitted if the training rows had a single class.
            mistakes.append(
                Mistake(
                    int(tested.table.row_numbers[at]) + 1,
                    classes[tested.labels[at]],
                    classes[probabilities[at].argmax()],
                    float(probabilities[at].max()),
                    explain(classifier, features[[at]], threads, first_row=1)[0],
                )
            )
    return mistakes
