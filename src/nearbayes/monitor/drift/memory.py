"""What a classifier remembers of its training rows, until it is asked for their profile."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.data.encoder import level_maps
from nearbayes.data.examples import Examples
from nearbayes.data.schema import Schema
from nearbayes.models.protocol import Model, Rehearsal, Stream
from nearbayes.monitor.drift.reference import DriftReference, PredictionBaseline
from nearbayes.monitor.drift.sample import LAST_KEY, RowSample

_PROBES = 2000

Decide = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Memory:
    """It is empty if the model keeps the rows itself, or came from a file without a profile."""

    saved: DriftReference | None = None  # of rows that are gone
    sample: RowSample | None = None  # of any others
    rehearsal: Rehearsal | None = None  # if it was best held at once
    in_sample: np.ndarray | None = None  # likewise: the model's probabilities for sampled rows

    @classmethod
    def of(cls, examples: Examples, schema: Schema, model: Model, threads: int) -> "Memory":
        if model.keeps_rows:
            return cls()
        # A sample has no groups or times, so folds that obey them cannot wait.
        rehearsal = None if examples.independent else model.rehearsal(examples, threads)
        return cls(sample=RowSample.of(examples, schema, threads), rehearsal=rehearsal)

    def rehearsed(self, model: Model, threads: int) -> "Memory":
        assert self.sample
        if self.in_sample is not None:
            return self
        probes = Examples(*self.sample.drawn(_PROBES), len(model.class_counts))
        rehearsal = self.rehearsal or _rehearsal(model, self.sample, probes, threads)
        in_sample = model.probabilities(probes.rows, threads)
        return replace(self, rehearsal=rehearsal, in_sample=in_sample)

    def extended(
        self, batch: Examples, old: Schema, new: Schema, class_map: np.ndarray, threads: int
    ) -> "Memory":
        """After one more batch, which may have brought classes and levels."""
        if not (self.saved or self.sample):
            return self
        maps = level_maps(old, new)
        sample = self.sample and self.sample.recoded(class_map, maps, new.level_counts)
        if len(batch):
            more = RowSample.of(batch, new, threads)
            sample = sample.merged(more) if sample else more
        saved = self.saved and self.saved.recoded(class_map, maps, new.shape(batch.n_classes))
        return Memory(saved, sample)

    def profile(self, model: Model, schema: Schema, decide: Decide, threads: int) -> DriftReference:
        sample = self.sample
        if not (sample or self.saved) and model.keeps_rows:
            measure = partial(RowSample.of, schema=schema, threads=threads)
            sample = model.fold(say("Sampling"), measure, RowSample.merged)
        if not sample:
            return self.saved or DriftReference.roughly(
                model.domain(threads).statistics, model.level_counts()
            )
        memory = replace(self, sample=sample).rehearsed(model, threads)
        assert memory.in_sample is not None
        habits = memory.rehearsal and _habits(memory.rehearsal, decide, sample, memory.in_sample)
        return (
            self.saved.blended(sample, habits) if self.saved else DriftReference.of(sample, habits)
        )


class SampledStream:
    """A stream that draws a sample during its first pass, and so is read no more often."""

    def __init__(self, stream: Stream, schema: Schema) -> None:
        self._stream, self._schema = stream, schema
        self.shape, self.runner = stream.shape, stream.runner
        self.sample: RowSample | None = None

    def fold(
        self, label: str, measure: Callable[[Examples], Result], merge: Callable[..., Result]
    ) -> Result:
        if self.sample:
            return self._stream.fold(label, measure, merge)
        schema, threads = self._schema, self.runner.threads
        cutoff = [LAST_KEY]  # The least so far. Ever fewer rows of a batch are within it.

        def measure_both(part: Examples) -> tuple[Result, RowSample]:
            return measure(part), RowSample.of(part, schema, threads, cutoff[0])

        def merge_both(
            one: tuple[Result, RowSample], other: tuple[Result, RowSample]
        ) -> tuple[Result, RowSample]:
            sample = one[1].merged(other[1])
            cutoff[0] = min(cutoff[0], sample.cutoff)
            return merge(one[0], other[0]), sample

        result, self.sample = self._stream.fold(label, measure_both, merge_both)
        return result


def _rehearsal(model: Model, sample: RowSample, probes: Examples, threads: int) -> Rehearsal | None:
    if model.keeps_rows:
        return model.rehearsal(probes, threads)
    rehearsal = model.rehearsal(sample.examples(probes.n_classes), threads)
    if rehearsal and sample.likeness:  # A row's group was on both sides of these folds.
        return rehearsal._replace(held_out=False)
    return rehearsal


def _habits(
    rehearsal: Rehearsal, decide: Decide, sample: RowSample, in_sample: np.ndarray
) -> PredictionBaseline:
    """`in_sample` is the final model's probabilities for a sample of its training rows."""
    labels, probabilities, weights, held_out = rehearsal
    predictions = decide(probabilities)
    n_classes = probabilities.shape[1]
    shares = np.full(len(labels), 1 / len(labels)) if weights is None else weights / weights.sum()
    mix = np.bincount(predictions, shares, n_classes)
    final_mix = np.bincount(decide(in_sample), minlength=n_classes) / len(in_sample)
    error_rate = float(shares @ (predictions != labels))
    optimism = 0.0
    if not held_out:  # The truth may be as far as halfway to always answering the commonest class.
        optimism = max(0.0, 1 - np.bincount(labels, shares).max() - error_rate) / 2
    size = min(sample.size, 1 / float(shares @ shares))
    return PredictionBaseline(mix, error_rate, size, final_mix, float(optimism))
