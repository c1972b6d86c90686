"""Where a regressor's intervals come from, and when they are fitted."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.data.examples import Examples
from nearbayes.models.intervals.model import IntervalModel
from nearbayes.models.losses import HalfSquaredError
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model
from nearbayes.monitor.drift.sample import RowSample
from nearbayes.monitor.monitor import Monitored

_MAX_LEFT_OUT = 6000  # Each costs a search of all the training rows.


@dataclass(eq=False)
class LazyIntervals:
    """They are fitted when first needed, so that kNN's `fit` and `predict` do not pay for them."""

    known: IntervalModel | None = None

    def get(
        self, fitted: Monitored, sample: RowSample | None, coverage: float, threads: int
    ) -> IntervalModel:
        """A model that keeps its training rows needs no `sample` of them."""
        if self.known is None:
            if sample is None:
                measure = partial(RowSample.of, schema=fitted.schema, threads=threads)
                sample = fitted.model.map_reduce(say("Sampling"), measure, RowSample.merged)
            is_small = sample.table_rows <= _MAX_LEFT_OUT
            examples = sample.examples() if is_small else sample.resample(_MAX_LEFT_OUT)
            self.known = _fitted_intervals(fitted.model, examples, threads)
            notify_if_unguaranteed(self.known, coverage)
        return self.known


def notify_if_unguaranteed(intervals: IntervalModel, coverage: float) -> None:
    if intervals.highest_coverage < coverage - 1e-12:
        notify(
            say(
                "The intervals may hold the true value less often than {coverage}. The rows or "
                "groups that could be held out ({rows:,.0f}) can guarantee {share} at most.",
                coverage=percent(coverage),
                rows=intervals.n_calibration_rows,
                share=percent(intervals.highest_coverage),
            )
        )


def _fitted_intervals(model: Model, sample: Examples, threads: int) -> IntervalModel:
    from nearbayes.models.intervals.calibration import fit_intervals

    nonnegative = model.loss == HalfSquaredError(nonnegative=True)
    record = model.out_of_fold(sample, threads)
    if record is not None:
        return fit_intervals(record, nonnegative)
    # No row can be held out, so the errors are taken to be those of predicting the median.
    medians = np.full((len(sample), 1), np.median(sample.y))
    intervals = fit_intervals(OutOfFold.of_responses(sample, medians), nonnegative)
    return replace(intervals, n_calibration_rows=0.0)
