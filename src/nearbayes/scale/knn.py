"""kNN on a table in parts: workers write the shards, and later load and search them."""

import os
from collections.abc import Callable
from dataclasses import replace
from operator import add

import numpy as np

from nearbayes.classifier import Classifier
from nearbayes.classifier.limits import Census, Limits, probes
from nearbayes.knn.model import KNNSettings, check_k
from nearbayes.knn.sharded import CELLS_A_TASK, Held, ShardedKNN, Shards
from nearbayes.messages import say
from nearbayes.scale.outline import Outline
from nearbayes.scale.parts import Batch, Parts, drawn
from nearbayes.state import State
from nearbayes.storage import shards as storage
from nearbayes.table.rows import Rows

POOL_CELLS = 1 << 24  # The most that are gathered, to draw from them the rows that choose k.


def fit_knn(
    parts: Parts,
    outline: Outline,
    settings: KNNSettings,
    path: str | os.PathLike[str],
    arguments: State | None = None,
) -> Classifier:
    """Fit and save in one step, since the shards are both."""
    runner, counts, width = parts.runner, outline.classes.counts, len(outline.schema.columns)
    threads = runner.threads
    if settings.n_neighbors != "auto":
        check_k(settings.n_neighbors, counts.sum())

    def write(batch: Batch) -> list[storage.ShardFile]:
        held = Held(*outline.encoded(batch, threads), batch.row_numbers.astype(np.int64))
        size = max(1, CELLS_A_TASK // width)
        pieces = (held.where(slice(at, at + size)) for at in range(0, len(batch), size))
        return [storage.ShardFile.write(folder, piece, len(counts)) for piece in pieces]

    with storage.new_folder(path) as folder:
        files = tuple(parts.fold(say("Writing shards"), write, add))
        shards = Shards(files, runner.map, runner.workers)
        model = ShardedKNN.fit(shards, counts, settings)
        if settings.n_neighbors == "auto":
            share = POOL_CELLS / (width * counts.sum())
            pool = _gathered(shards, lambda held: held.where(drawn(held.row_numbers, share)))
            model = model.with_best_k(Held.joined(pool), threads)
        classifier = Classifier(
            outline.schema,
            outline.classes.labels,
            replace(model, shards=Shards(files)),
            arguments=arguments or {},
            known_limits=_limits(model.scaled, threads),
        )
        storage.save(classifier, path)
    return classifier


def _limits(model: ShardedKNN, threads: int) -> Limits:
    metric, n_classes = model.metric, len(model.class_counts)
    census = model.shards.fold(
        say("Measuring the training rows"),
        lambda held: Census.of(held.rows, held.labels, n_classes, threads),
        Census.merged,
    )
    some = _gathered(model.shards, lambda held: probes(held.rows, census, metric))
    numbers, codes = zip(*((rows.numbers, rows.codes) for rows in some), strict=True)
    rows = Rows(np.concatenate(numbers), np.concatenate(codes), some[0].levels)
    return Limits.of_probes(census, rows, model, threads)


def _gathered(shards: Shards, pick: Callable[[Held], object]) -> list:
    return shards.fold(say("Sampling"), lambda held: [pick(held)], add)
