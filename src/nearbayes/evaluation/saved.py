"""The evaluation of a model that is already fitted, on rows that are given. Nothing is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearbayes.core import progress
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.data.design import Design, metadata_of_new_rows
from nearbayes.data.encoder import encode
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.cross_validation import with_shared_classes
from nearbayes.evaluation.evaluate import Evaluation, short_description, with_segments
from nearbayes.evaluation.fold_testing import FoldModels, by_setting
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.seen_rows import training_rows_warning
from nearbayes.evaluation.segments import rows_to_score, segment_names
from nearbayes.evaluation.tasks import ClassificationTask, EvaluationTask, RegressionTask
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import ClassCounts, Dataset, from_arrays
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.resources import require_memory
from nearbayes.pipeline.rules import DecisionOptions

_BYTES_PER_CELL = 40  # of the table as written, typed and encoded


def evaluate_on_arrays(
    fitted: FittedModel, X: Any, y: Any, sample_weight: Any, segment: object, threads: int
) -> Evaluation:
    require_polars()
    segments = segment_names(segment)
    encoded = from_arrays(X, y, known=fitted.schema, threads=threads)
    dataset = rows_to_score(encoded, X, segments, threads)
    n_rows = np.shape(y)[0]
    metadata = metadata_of_new_rows(X, fitted.schema, n_rows, sample_weight, 0)
    return _evaluate(fitted, _with_metadata(dataset, metadata), segments)


def evaluate_on_file(
    fitted: FittedModel, path: str, options: ReadOptions, segment: Sequence[str], threads: int
) -> Evaluation:
    files = InputFiles(path)
    require_memory(files, fitted.model.settings.name, _BYTES_PER_CELL)
    schema = fitted.schema
    classes = fitted.class_names
    scan = TableScan(files, options, schema, labelled=True, classes=classes, in_memory=True)
    progress.remark(scan.description)
    table = scan.read_all()
    dataset = short_description(Dataset.of_table(table, Design(), threads), path)
    metadata = metadata_of_new_rows(table.cells, schema, len(table), None, 1)
    return _evaluate(fitted, _with_metadata(dataset, metadata), segment)


def _with_metadata(dataset: Dataset, metadata: dict[str, np.ndarray]) -> Dataset:
    """`metadata` has the groups and weights of the whole table. Weight 0 drops a row."""

    def attach(batch: RowBatch) -> RowBatch:
        of_batch = {name: values[batch.row_numbers] for name, values in metadata.items()}
        batch = replace(batch, metadata=of_batch)
        return batch.filter(of_batch["weights"] > 0) if "weights" in of_batch else batch

    stream = replace(dataset.batches.map(attach), drops_zero_weights="weights" in metadata)
    return replace(dataset, stream=stream)


def _evaluate(fitted: FittedModel, dataset: Dataset, segment: Sequence[str]) -> Evaluation:
    threads = dataset.runner.threads
    test, task = _task(fitted, dataset)
    (batch,) = test.batches
    if not len(batch):
        raise test.batches.no_rows_error()
    models = FoldModels({BASELINE: task.baseline(test)}, {fitted.model.settings.name: fitted})
    with progress.task(say("Evaluating")):
        fold = models.test(test, task)
        warning = training_rows_warning(fitted, encode(batch.X, fitted.schema, threads), threads)
    result = EvaluationResult.of(
        task,
        target=str(dataset.schema.target),
        split_options=None,
        design=_design(fitted, batch),
        totals=fold.totals,
        chosen=by_setting([fold]),
        fold_models=[fold.fitted],
        is_saved=True,
        warnings=(warning,) if warning else (),
    )
    return Evaluation(with_segments(result, dataset, segment), None, dataset, dataset, threads)


def _task(fitted: FittedModel, dataset: Dataset) -> tuple[Dataset, EvaluationTask]:
    """The rows, with their labels spelled as the model's are, and the model's own rule."""
    if fitted.schema.is_regression:
        return dataset, RegressionTask(DecisionOptions(coverage=fitted.coverage))
    names = np.array(fitted.class_names, object)
    counts = fitted.model.class_counts
    test, classes, weights = with_shared_classes(dataset, ClassCounts(names, counts, counts))
    decision = DecisionOptions()
    if rule := fitted.rule:
        positive = None if rule.positive is None else names[rule.positive]
        decision = replace(DecisionOptions(**rule.arguments), positive=positive)
    # A label that the model never saw must not change which class is the positive one.
    return test, ClassificationTask(classes, weights, decision.by_label(names, counts))


def _design(fitted: FittedModel, batch: RowBatch) -> Design:
    """The model's group and weight columns, if these rows have them."""
    names = {column.cause: column.name for column in fitted.schema.left_out}
    group = names.get("group", "") if "groups" in batch.metadata else None
    weight = names.get("weight", "") if "weights" in batch.metadata else None
    return Design(group=group, weight=weight)
