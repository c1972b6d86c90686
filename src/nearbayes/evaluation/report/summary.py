"""What the report needs beyond the evaluation, as plain data."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from nearbayes.cells.names import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.audit.report import Audit, ColumnAudit, audit, redacted, withheld_names
from nearbayes.data.audit.warnings import numeric_category_warnings
from nearbayes.data.encoder import encode
from nearbayes.data.schema import Schema
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.evaluation.importance import Importance, importance
from nearbayes.evaluation.report.partial_dependence import (
    PartialDependence,
    partial_dependence,
    spread_sample,
)
from nearbayes.evaluation.report.style import largest
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult, RegressionResult
from nearbayes.evaluation.wording import poor_probabilities, stricter_test
from nearbayes.models.description import Description, TermPlots
from nearbayes.models.explanation.base import Explanation
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.explanations import explain
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.text.placeholders import masked

_MAX_MISTAKES = 5
_MAX_PERMUTED_COLUMNS = 40
_MAX_DEPENDENCES = 6
_MAX_DEPENDENCE_ROWS = 5_000


@dataclass(frozen=True)
class Mistake:
    position: int  # among the tested rows
    row: int  # in its file, from 1
    explanation: Explanation


@dataclass(frozen=True, eq=False)
class ReportSummary:
    source: str  # a line on what was read
    audit: Audit
    warnings: list[str]
    evaluation: EvaluationResult
    fitted: FittedModel  # of the last fold, which in a split by time has the most training rows
    description: Description  # of that model
    rival_constraints: dict[str, list[str]]  # by other model: those it has, or that would suit it
    importance: list[Importance]
    term_plots: TermPlots | None  # if it is a scorecard
    dependences: list[PartialDependence]  # otherwise
    mistakes: list[Mistake]


def summarize(
    table: Dataset,
    tested: pl.DataFrame,
    evaluator: Evaluator | None,
    evaluation: EvaluationResult,
    threads: int,
) -> ReportSummary:
    """`table` is as read, and `tested` has the test rows. `evaluation` must keep its models.

    A saved model has no `evaluator`.
    """
    best = evaluation.verdict.best
    fitted = _last_fitted(evaluation)
    # The evaluation has given the same notices already.
    with progress.task(say("Summarising")), notices_collected():
        if evaluator:
            report, warnings = _audit_of_table(table, evaluator, evaluation)
        else:
            report = _audit_of_saved_model(table, fitted.schema)
            warnings = [cells.notice(name) for name, cells in table.unparsed.items()]
        description = fitted.describe()
        term_plots = description.term_plots()
        ranked = importance(evaluation, tested, best, threads, _columns_to_permute(fitted, threads))
        names = [] if term_plots else [column.column for column in ranked]
        return ReportSummary(
            source=table.description,
            audit=replace(report, columns=tuple(map(redacted, report.columns))),
            warnings=[*_test_warnings(evaluation), *warnings],
            evaluation=evaluation,
            fitted=fitted,
            description=description,
            rival_constraints=_rival_constraints(evaluation),
            importance=ranked,
            term_plots=term_plots,
            dependences=_dependences(fitted, tested, evaluation.tested.weights, names, threads),
            mistakes=_worst_mistakes(evaluation, tested, threads),
        )


def is_stricter_test_a_warning(evaluation: EvaluationResult) -> bool:
    stricter = evaluation.stricter
    return bool(stricter and (stricter.leads or stricter.overlap))


def _last_fitted(evaluation: EvaluationResult) -> FittedModel:
    best = evaluation.verdict.best
    for models in reversed(evaluation.fold_models):
        if best in models:
            return models[best]
    raise InputError(
        say(
            "The training rows had a single class, so there is no model to report on. Shuffle the "
            "rows, or hold fewer of them out."
        )
    )


def _test_warnings(evaluation: EvaluationResult) -> list[str]:
    warnings = list(evaluation.warnings)
    if isinstance(evaluation, ClassificationResult):
        warnings += poor_probabilities(evaluation)
    if is_stricter_test_a_warning(evaluation):
        warnings += stricter_test(evaluation)
    n_tested = len(np.unique(evaluation.tested.y))
    if n_tested < len(evaluation.classes):
        warnings.append(
            say(
                "The test rows cover only {tested} of {count} classes.",
                tested=n_tested,
                count=len(evaluation.classes),
            )
        )
    return warnings


def _audit_of_table(
    table: Dataset, evaluator: Evaluator, evaluation: EvaluationResult
) -> tuple[Audit, list[str]]:
    """With its warnings, except those that would quote a column whose values are withheld."""
    specs = [spec for name, spec in evaluator.models.items() if name in evaluation.scores]
    report = audit(
        table.frame.drop(evaluation.target),
        table.frame[evaluation.target],
        **evaluator.overrides.selections,
        task=evaluator.overrides.task,
        is_regression=evaluation.is_regression,
        design=evaluation.design,
        advises_on_splits=False,
        blank_is_level=any(spec.kind.uses_missingness for spec in specs),
    )
    schema = table.encoded().with_texts(evaluator.overrides).schema
    withheld = withheld_names(report.columns)
    withheld_columns = tuple(column for column in schema.columns if column.name in withheld)
    disclosing = numeric_category_warnings(replace(schema, columns=withheld_columns))
    warnings = [warning for warning in report.warnings if warning not in disclosing]
    warnings += [
        cells.notice(name) for name, cells in table.unparsed.items() if name not in withheld
    ]
    return report, warnings


def _audit_of_saved_model(table: Dataset, schema: Schema) -> Audit:
    """The figures are of these rows, but which columns count was settled when it was fitted."""
    kinds = {column.name: column.kind for column in schema.columns}
    features = table.frame.select(list(kinds))
    target = table.frame[str(table.schema.target)]
    report = audit(features, target, use=list(kinds), is_regression=schema.is_regression)
    used = [replace(column, kind=kinds[column.name], left_out=None) for column in report.columns]
    left_out = [ColumnAudit(column.name, "", 0, 0, left_out=column) for column in schema.left_out]
    return replace(report, columns=(*used, *left_out))


def _rival_constraints(evaluation: EvaluationResult) -> dict[str, list[str]]:
    return {
        name: fitted.describe().constraint_sentences()
        for name, fitted in evaluation.fold_models[-1].items()
        if name != evaluation.verdict.best
    }


def _columns_to_permute(fitted: FittedModel, threads: int) -> list[str] | None:
    """All (None), or of very many the texts and those most related to the target."""
    schema = fitted.schema
    if len(schema.dense_columns) <= _MAX_PERMUTED_COLUMNS:
        return None
    related = largest(fitted.drift_reference(threads).importance, _MAX_PERMUTED_COLUMNS)
    columns = [*(schema.dense_columns[position] for position in related), *schema.bag_columns]
    return [column.name for column in columns]


def _dependences(
    fitted: FittedModel, tested: pl.DataFrame, weights: np.ndarray, names: list[str], threads: int
) -> list[PartialDependence]:
    """Of the first few of these columns that have one."""
    if not names:
        return []
    step = math.ceil(len(tested) / _MAX_DEPENDENCE_ROWS)
    rows = encode(tested[::step], fitted.schema, threads)
    sample = spread_sample(fitted.model.responses(rows, threads), weights[::step])
    dependences = (partial_dependence(fitted, rows, sample, name, threads) for name in names)
    return list(islice(filter(None, dependences), _MAX_DEPENDENCES))


def _worst_mistakes(
    evaluation: EvaluationResult, tested: pl.DataFrame, threads: int
) -> list[Mistake]:
    """Each is explained by the fold's model that made it, which never saw the row."""
    test_rows = evaluation.tested
    best = evaluation.verdict.best
    if isinstance(evaluation, RegressionResult):
        worst = evaluation.worst_misses(best, _MAX_MISTAKES)
    else:
        predicted = test_rows.by_model[best]
        wrong = np.flatnonzero(predicted.predictions != test_rows.y)
        worst = wrong[np.argsort(-predicted.confidence[wrong], kind="stable")[:_MAX_MISTAKES]]
    mistakes = []
    for position in worst.tolist():
        fitted = evaluation.fold_models[test_rows.folds[position]].get(best)
        if fitted is None:  # The fold's training rows had a single class.
            continue
        cells = _mask_texts(tested.drop(evaluation.target).slice(position, 1), fitted.schema)
        (explanation,) = explain(fitted, cells, threads, first_row=1)
        mistakes.append(Mistake(position, int(test_rows.row_numbers[position]) + 1, explanation))
    return mistakes


def _mask_texts(row: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Hide phone numbers and the like. The model reads a masked text as it does the original."""
    text_columns = [column.name for column in schema.bag_columns if column.kind == "text"]
    for name in find_columns(text_columns, row.columns).values():
        text = row[name][0]
        if isinstance(text, str):
            row = row.with_columns(pl.Series(name, [masked(text)]))
    return row
