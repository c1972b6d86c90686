"""Predicting with workers: they share out the shards if there are any, and else the new rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nearbayes.classifier import Classifier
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
        return map(partial(answer, classifier), tables)
    if runner.remote:
        size = max(_FEWEST_ROWS, rows // (_TASKS_A_WORKER * runner.workers))
        tables = (
            table.take(stretch)
            for table in tables
            for stretch in np.array_split(np.arange(len(table)), -(-len(table) // size))
        )
    return runner.map(partial(answer, classifier), tables)
