"""What the pipeline keeps beside a model, to flag predictions and to detect drift and novelty.

It has two parts, the `TrainingBounds` and the `DriftReference`. Each is computed when it is first
needed, so that `fit` does not pay for it. Until then they come from the model's training rows, or
from a sample of them if the model keeps none.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, NamedTuple, Protocol, cast

import numpy as np

from nearbayes.core.fields import Unsaved
from nearbayes.core.messages import say
from nearbayes.data.encoder import level_maps
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.decision import DecisionRule
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model, Predictions
from nearbayes.monitor import flags
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.drift.baselines import measure_baseline
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.drift.sample import RowSample, SampledStream
from nearbayes.monitor.flags import Flag
from nearbayes.monitor.novelty import novelty_scores
from nearbayes.monitor.proximity import Proximity

_BASELINE_ROWS = 2000


class Monitored(Protocol):
    """What a monitor needs to know of the fitted model that it belongs to."""

    @property
    def schema(self) -> Schema: ...

    @property
    def model(self) -> Model: ...

    @property
    def rule(self) -> DecisionRule | None: ...


class _Summarizing(Protocol):
    """A newly fitted model that keeps no rows. It counted them anyway, which spares a pass."""

    @property
    def summary(self) -> TableSummary: ...


class _TrainingPredictions(NamedTuple):
    """What a `PredictionBaseline` is made from, once the decision rule is known."""

    out_of_fold: OutOfFold[Any] | None = None
    in_sample_responses: np.ndarray | None = None


@dataclass(eq=False)
class Monitor:
    """A model that keeps its training rows starts with an empty `Monitor()`."""

    known_bounds: TrainingBounds | None = None
    known_reference: DriftReference | None = None  # of the training rows that are gone
    sample: Annotated[RowSample | None, Unsaved()] = None  # of any other training rows
    # Predictions that had to be made during `fit`, while the groups or the workers were at hand.
    precomputed: Annotated[_TrainingPredictions, Unsaved()] = _TrainingPredictions()  # noqa: RUF009
    # The reference of all the training rows, and the rule that its baseline was measured under.
    _cache: tuple[DecisionRule | None, DriftReference] | None = field(default=None, init=False)

    @classmethod
    def of(cls, examples: Examples, schema: Schema, model: Model, threads: int) -> "Monitor":
        """For a model that has just been fitted to these examples."""
        if model.keeps_rows:
            return cls()
        # A sample has no groups or times, so folds that must obey them cannot wait.
        out_of_fold = None if examples.independent else model.out_of_fold(examples, threads)
        sample = RowSample.of(examples, schema, threads)
        return cls(sample=sample, precomputed=_TrainingPredictions(out_of_fold))

    @classmethod
    def of_stream(cls, stream: SampledStream, model: Model, threads: int) -> "Monitor":
        """For a model just fitted to this stream. Every pass is made now, on its workers."""
        assert stream.sample is not None
        return cls(
            known_bounds=_training_bounds(model, stream.schema, threads),
            sample=stream.sample,
            precomputed=_training_predictions(model, stream.sample, None, threads),
        )

    def bounds(self, fitted: Monitored, threads: int = 1) -> TrainingBounds:
        if self.known_bounds is None:
            self.known_bounds = _training_bounds(fitted.model, fitted.schema, threads)
        return self.known_bounds

    def top_words(self, fitted: Monitored, threads: int = 1) -> list[list[list[str]]]:
        """By text column and class, the words that are most typical of that class."""
        return [words.top_words for words in self.bounds(fitted, threads).words]

    def reference(self, fitted: Monitored, threads: int = 1) -> DriftReference:
        cache = self._cache
        if cache is None or cache[0] is not fitted.rule:
            cache = fitted.rule, self._compute_reference(fitted, threads)
            self._cache = cache
        return cache[1]

    def finalized(self, fitted: Monitored, threads: int = 1) -> "Monitor":
        """With both parts computed, and no training row: fit to be saved or sent elsewhere."""
        return Monitor(self.bounds(fitted, threads), self.reference(fitted, threads))

    def flags(
        self, fitted: Monitored, rows: Rows, output: Predictions, decided: np.ndarray, threads: int
    ) -> list[Flag]:
        """`output` is the model's for these rows, and `decided` has the predictions."""
        schema = fitted.schema
        bounds = self.bounds(fitted, threads)
        present = bounds.without_future(rows)
        beyond_radius: np.ndarray | bool = False
        if bounds.proximity is not None:
            radius = bounds.proximity.radius
            if output.nearest_distances is not None and present is rows:
                beyond_radius = output.nearest_distances > radius
            elif (nearest_rows := fitted.model.nearest_rows) is not None:
                beyond_radius = nearest_rows.farther_than(present, radius, threads)
        likely_strata = np.zeros(len(rows), np.intp) if schema.is_regression else decided
        raised = [
            *flags.out_of_range(schema, present, bounds),
            *flags.unseen_categories(schema, rows, bounds),
            *flags.unexpected_blanks(schema, rows, bounds),
            *flags.unknown_words(schema, rows, bounds),
            flags.far_from_training(present, bounds, likely_strata, beyond_radius),
            flags.mostly_blank(rows, bounds),
        ]
        if not schema.is_regression:
            raised.append(flags.close_call(output.responses, fitted.rule or DecisionRule(), bounds))
        return [*raised, *map(Flag.of_model, output.flags)]

    def novelty(self, fitted: Monitored, rows: Rows, threads: int) -> np.ndarray:
        return novelty_scores(self.reference(fitted, threads), fitted.schema, rows, threads)

    def extended(
        self, batch: Examples, old: Schema, new: Schema, class_map: np.ndarray, threads: int
    ) -> "Monitor":
        """After `partial_fit` on one more batch, which may have brought new classes and levels."""
        maps = level_maps(old, new)
        reference = self.known_reference
        if reference is not None:
            reference = reference.with_classes(class_map, batch.n_classes)
            reference = reference.with_levels(maps, new.level_counts)
        sample = self.sample
        if sample is not None:
            sample = sample.with_classes(class_map, batch.n_classes)
            sample = sample.with_levels(maps, new.level_counts)
        if len(batch):
            added = RowSample.of(batch, new, threads)
            sample = added if sample is None else sample.merged(added)
        return Monitor(known_reference=reference, sample=sample)

    def with_levels(self, level_maps: list[np.ndarray], schema: Schema) -> "Monitor":
        """After a newly fitted model has dropped some levels, which the maps send to UNSEEN."""
        if self.sample is None:
            return self
        return replace(self, sample=self.sample.with_levels(level_maps, schema.level_counts))

    def _compute_reference(self, fitted: Monitored, threads: int) -> DriftReference:
        model = fitted.model
        sample = self.sample
        if sample is None:
            if self.known_reference is not None:
                return self.known_reference
            measure = partial(RowSample.of, schema=fitted.schema, threads=threads)
            sample = model.map_reduce(say("Sampling"), measure, RowSample.merged)
        out_of_fold, in_sample = self.precomputed
        if in_sample is None:
            out_of_fold, in_sample = _training_predictions(model, sample, out_of_fold, threads)
        assert in_sample is not None
        baseline = None
        if out_of_fold is not None:
            baseline = measure_baseline(out_of_fold, in_sample, fitted.rule, sample.effective_size)
        if self.known_reference is None:
            return DriftReference.of(sample, baseline)
        return self.known_reference.updated(sample, baseline)


def _training_bounds(model: Model, schema: Schema, threads: int) -> TrainingBounds:
    if not model.keeps_rows:
        return TrainingBounds.of(cast(_Summarizing, model).summary, schema)
    measure = partial(TableSummary.of, threads=threads)
    summary = model.map_reduce(say("Measuring the training rows"), measure, TableSummary.merged)
    return TrainingBounds.of(summary, schema, Proximity.of(model, summary, threads))


def _training_predictions(
    model: Model, sample: RowSample, out_of_fold: OutOfFold[Any] | None, threads: int
) -> _TrainingPredictions:
    """`out_of_fold` is used if it is given."""
    resampled = sample.resample(_BASELINE_ROWS)
    if out_of_fold is None and model.keeps_rows:
        out_of_fold = model.out_of_fold(resampled, threads)
    elif out_of_fold is None:
        out_of_fold = model.out_of_fold(sample.examples(), threads)
        if out_of_fold is not None and sample.intraclass_correlation is not None:
            # The sample has no groups, so a row's group was on both sides of these folds.
            out_of_fold = replace(out_of_fold, held_out=False)
    return _TrainingPredictions(out_of_fold, model.responses(resampled.rows, threads))
