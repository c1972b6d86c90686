"""Everything that the report says, as plain data."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearbayes.cells.names import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.audit.report import Audit, audit, redacted, withheld_names
from nearbayes.data.audit.warnings import numeric_category_warnings
from nearbayes.data.schema import LeftOut, Schema
from nearbayes.data.target import ClassTarget
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.evaluation.importance import Importance, importance
from nearbayes.evaluation.report import chart_data
from nearbayes.evaluation.report.information import (
    most_informative_pair,
    mutual_information,
    top_words,
)
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.wording import stricter_test
from nearbayes.models.description import TermPlots
from nearbayes.models.explanation.base import Explanation
from nearbayes.models.protocol import KChoice
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.explanations import explain
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.text.placeholders import masked

_MAX_DISTRIBUTIONS = 6
_MIN_INFORMATION = 0.005  # for a column's distribution to be drawn
_MAX_MISTAKES = 8
_MAX_PERMUTED_COLUMNS = 30
_MAX_REGION_CLASSES = 8  # as many as colours can tell apart
_MAX_REGION_ROWS = 5_000


@dataclass(frozen=True)
class Mistake:
    row: int  # in its file, from 1
    true: str
    predicted: str
    probability: float
    explanation: Explanation


@dataclass(frozen=True, eq=False)
class ReportSummary:
    source: str  # a line on what was read
    audit: Audit
    warnings: list[str]
    evaluation: EvaluationResult
    information: dict[str, float]  # each column's mutual information, largest first
    k_choice: KChoice | None  # if kNN was tested
    distributions: list[chart_data.ClassHistograms]
    class_words: dict[str, dict[str, list[str]]]  # by text column and class
    regions: chart_data.DecisionRegions | None  # unless every column is text
    mistakes: list[Mistake]
    importance: list[Importance]
    term_plots: TermPlots | None  # if a scorecard was tested


def summarize(
    table: Dataset,
    tested: pl.DataFrame,
    evaluator: Evaluator,
    evaluation: EvaluationResult,
    threads: int,
) -> ReportSummary:
    """`table` is as read, and `tested` has the test rows. `evaluation` must keep its models."""
    specs = {name: spec for name, spec in evaluator.models.items() if name in evaluation.scores}
    best = evaluation.verdict.best
    # The evaluation has given the same notices already.
    with progress.task(say("Summarising")), notices_collected():
        report = audit(
            table.frame.drop(evaluation.target),
            table.frame[evaluation.target],
            **evaluator.overrides.selections,
            design=evaluation.design,
            advises_on_splits=False,
            blank_is_level=any(spec.kind.uses_missingness for spec in specs.values()),
        )
        dataset = table.encoded().with_texts(evaluator.overrides)
        warnings = _warnings(table, report, dataset.schema, evaluation)
        dataset = _select(dataset, [column.name for column in report.columns if column.used])
        dataset = dataset.with_encoder(evaluator.overrides.encoder, threads)

        information = mutual_information(dataset)
        class_words = top_words(dataset)
        ranked = list(information)
        dense_names = {column.name for column in dataset.schema.dense_columns}
        dense = [name for name in ranked if name in dense_names]
        informative = [name for name in dense if information[name] > _MIN_INFORMATION]
        drawn = informative[:_MAX_DISTRIBUTIONS] or dense[:1]
        permuted = ranked[:_MAX_PERMUTED_COLUMNS]
        return ReportSummary(
            source=table.description,
            audit=replace(report, columns=tuple(map(redacted, report.columns))),
            warnings=warnings,
            evaluation=evaluation,
            information=information,
            k_choice=_k_choice(list(specs.values()), dataset, threads),
            distributions=[chart_data.class_histograms(dataset, name) for name in drawn],
            class_words=class_words,
            regions=_regions(dataset, dense, specs[best], threads) if dense else None,
            mistakes=_confident_mistakes(evaluation, tested, threads),
            importance=importance(evaluation, tested, best, threads, permuted),
            term_plots=_term_plots(evaluation),
        )


def _warnings(
    table: Dataset, report: Audit, schema: Schema, evaluation: EvaluationResult
) -> list[str]:
    """Without those that would quote a column whose values are withheld."""
    warnings = list(stricter_test(evaluation))
    n_tested = np.count_nonzero(np.bincount(evaluation.tested.labels))
    if n_tested < len(evaluation.classes):
        warnings.append(
            say(
                "The test rows cover only {tested} of {count} classes.",
                tested=n_tested,
                count=len(evaluation.classes),
            )
        )
    withheld = withheld_names(report.columns)
    withheld_columns = tuple(column for column in schema.columns if column.name in withheld)
    disclosing = numeric_category_warnings(replace(schema, columns=withheld_columns))
    warnings += [warning for warning in report.warnings if warning not in disclosing]
    warnings += [
        cells.notice(name) for name, cells in table.unparsed.items() if name not in withheld
    ]
    return warnings


def _k_choice(specs: list[ModelSpec], dataset: Dataset, threads: int) -> KChoice | None:
    for spec in specs:
        if spec.kind.has_k:
            without_rule = ModelSpec(spec.kind, spec.settings_for)
            return without_rule.fit(dataset, threads).model.error_by_k(threads)
    return None


def _term_plots(evaluation: EvaluationResult) -> TermPlots | None:
    """From the last fold, which in a split by time has the most training rows."""
    for fitted in evaluation.fold_models[-1].values():
        if plots := fitted.describe().term_plots():
            return plots
    return None


def _select(dataset: Dataset, names: list[str]) -> Dataset:
    others = {column.name for column in dataset.schema.columns} - set(names)
    return dataset.without([LeftOut(name, "ignored") for name in others])


def _regions(
    dataset: Dataset, ranked: list[str], spec: ModelSpec, threads: int
) -> chart_data.DecisionRegions:
    """Refit the model on the best pair of columns, and a sample of the commonest classes."""
    dataset = _select(dataset, ranked)
    examples = dataset.examples
    codes = chart_data.largest(examples.class_counts, _MAX_REGION_CLASSES)
    rows = np.flatnonzero(np.isin(examples.labels, codes))
    if len(rows) > _MAX_REGION_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MAX_REGION_ROWS, replace=False)
    labels = np.searchsorted(codes, examples.labels[rows]).astype(np.int32)
    examples = replace(examples[rows], target=ClassTarget(labels, len(codes)))
    sample = Dataset(dataset.schema, dataset.classes[codes], examples)
    sample = _select(sample, most_informative_pair(sample, ranked))
    try:
        fitted = spec.fit(sample, threads)
    except InputError:  # The settings need more rows, classes or columns than are drawn.
        fitted = ModelSpec.of(spec.kind.from_options({}, 0)).fit(sample, threads)
    return chart_data.decision_regions(fitted, sample, threads)


def _confident_mistakes(
    evaluation: EvaluationResult, tested: pl.DataFrame, threads: int
) -> list[Mistake]:
    """Each is explained by the fold's model that made it, which never saw the row."""
    test_rows = evaluation.tested
    best = evaluation.verdict.best
    confidence = test_rows.by_model[best].confidence
    predictions = test_rows.by_model[best].predictions
    wrong = test_rows.wrong(best)
    most_confident = wrong[np.argsort(-confidence[wrong], kind="stable")[:_MAX_MISTAKES]]
    mistakes = []
    for index in most_confident.tolist():
        fitted = evaluation.fold_models[test_rows.folds[index]].get(best)
        if fitted is None:  # The fold's training rows had a single class.
            continue
        row = _mask_texts(tested.drop(evaluation.target).slice(index, 1), fitted.schema)
        mistake = Mistake(
            row=int(test_rows.row_numbers[index]) + 1,
            true=evaluation.classes[test_rows.labels[index]],
            predicted=evaluation.classes[predictions[index]],
            probability=float(confidence[index]),
            explanation=explain(fitted, row, threads, first_row=1)[0],
        )
        mistakes.append(mistake)
    return mistakes


def _mask_texts(row: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Hide phone numbers and the like. The model reads a masked text as it does the original."""
    text_columns = [column.name for column in schema.bag_columns if column.kind == "text"]
    for name in find_columns(text_columns, row.columns).values():
        text = row[name][0]
        if isinstance(text, str):
            row = row.with_columns(pl.Series(name, [masked(text)]))
    return row
