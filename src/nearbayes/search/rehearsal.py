"""Small searches that between them call every search kernel, so as to compile or load them."""

import numpy as np

from nearbayes.search.axes import LEAST_COLUMNS, LEAST_ROWS
from nearbayes.search.engines import build
from nearbayes.search.neighborhoods import MetricSpace


def rehearse() -> None:
    random = np.random.default_rng(0)
    narrow = random.normal(size=(50, 2)).repeat(2, axis=0)
    flat = random.normal(size=(LEAST_ROWS, 2)) @ random.normal(size=(2, LEAST_COLUMNS))
    for points in (narrow, flat):
        columns = points.shape[1]
        engine = build(points, MetricSpace(np.ones(columns), columns, False), None)
        list(engine.nearest(points, np.arange(2), 3))
