"""Predicting with workers: they share out the shards if there are any, and else the new rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nearbayes.classifier import Classifier
from nearbayes.knn.sharded import CELLS_A_TASK
from nearbayes.scale.runner import Result, Runner
from nearbayes.table.table import Table

_TASKS_A_WORKER = 8  # at least, so that none waits long for the others at the end
_FEWEST_ROWS = 100


def answered(
    answer: Callable[[Classifier, Table], Result],
    classifier: Classifier,
    tables: Iterable[Table],
    rows: int,
    runner: Runner,
) -> Iterator[Result]:
    """Answers for consecutive stretches of the tables, which have `rows` rows in all."""
    if classifier.sharded:
        shards = replace(classifier.model.shards, each=runner.map, workers=runner.workers)
        classifier = replace(classifier, model=replace(classifier.model, shards=shards))
        return map(partial(answer, classifier), _gathered(tables))
    if runner.remote:
        size = max(_FEWEST_ROWS, rows // (_TASKS_A_WORKER * runner.workers))
        tables = (
            table.take(stretch)
            for table in tables
            for stretch in np.array_split(np.arange(len(table)), -(-len(table) // size))
        )
    return runner.map(partial(answer, classifier), tables)


def _gathered(tables: Iterable[Table]) -> Iterator[Table]:
    """Fewer, larger tables, since each costs a pass over all the shards."""
    run: list[Table] = []
    cells = 0
    for table in tables:
        if run and (cells >= CELLS_A_TASK or table.cells.schema != run[0].cells.schema):
            yield Table.joined(run)
            run, cells = [], 0
        run.append(table)
        cells += len(table) * table.cells.width
    yield Table.joined(run)
