"""The scorecard as a kind of model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_counts, require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.decision import DecisionRule
from nearbayes.models.description import DescriptionContext
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.formula import FIRST_VALUE_BIN, UNKNOWN_BIN, Formula, LookupTable
from nearbayes.models.losses import log_softmax
from nearbayes.models.protocol import Model, Opinion, Rehearsal, Stream
from nearbayes.models.scorecard.card import Card
from nearbayes.models.scorecard.description import ScorecardDescription
from nearbayes.models.scorecard.explanation import explained
from nearbayes.models.scorecard.highlights import Highlights
from nearbayes.models.scorecard.levels import LevelBins
from nearbayes.models.scorecard.sampling import Census, drawn_from
from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.monitor.bounds import TrainingBounds

if TYPE_CHECKING:
    from nearbayes.models.scorecard.training import Split
    from nearbayes.models.text.model import TextModel

_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class ScorecardModel(Model):
    settings: ScorecardSettings
    class_counts: np.ndarray
    card: Card
    highlights: Highlights
    fitted_rows: int  # fewer than the table's, if it was sampled
    known_domain: TrainingBounds
    reading: "TextModel | None" = None  # if there are text columns
    held_out: Rehearsal | None = None  # out-of-fold predictions; a file keeps only their summary

    @classmethod
    def fit(cls, examples: Examples, settings: ScorecardSettings, threads: int) -> "ScorecardModel":
        examples = examples.with_normalized_weights()
        return cls._of(examples, Census.of(examples, threads), settings, threads)

    @classmethod
    def fit_stream(cls, stream: Stream, settings: ScorecardSettings) -> "ScorecardModel":
        return cls._of(*drawn_from(stream), settings, stream.runner.threads)

    @classmethod
    def _of(
        cls, examples: Examples, census: Census, settings: ScorecardSettings, threads: int
    ) -> "ScorecardModel":
        from nearbayes.models.scorecard.training import train  # Predicting needs none of SciPy.

        order, keys = shuffle_by_content(examples, settings.random_state)
        examples = examples[order]
        card, tried = train(examples, keys, settings.random_state)
        highlights = Highlights.of(card, examples, keys)
        domain = TrainingBounds(census.statistics.without_single_words())
        model = cls(settings, census.class_counts, card, highlights, len(examples), domain)
        if not examples.rows.bags:
            return replace(model, held_out=_out_of_fold(examples, tried, card.log_prior))
        from nearbayes.models.text.model import TextFold, TextModel

        folds = [TextFold(examples[a], examples[b], evidence) for (a, b), evidence in tried]
        reading, held_out = TextModel.fit(examples, folds, card.log_prior, False, threads)
        return replace(model, reading=reading, held_out=held_out)

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self._answers(rows, threads, logs=False)

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self._answers(rows, threads, logs=True)

    def domain(self, threads: int) -> TrainingBounds:
        return self.known_domain

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        return self.held_out

    def opinion(
        self, rows: Rows, domain: TrainingBounds, rule: DecisionRule | None, threads: int
    ) -> Opinion:
        return Opinion(self.probabilities(rows, threads))

    def explain(self, cases: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        return list(explained(self.card, self.reading, cases, rows))

    def describe(self, subject: DescriptionContext) -> ScorecardDescription:
        return ScorecardDescription(self, subject)

    def formula(self) -> Formula:
        card = self.card
        bins = card.bins
        ranges = [np.arange(size) for size in bins.sizes[: len(bins.cuts)]]
        levels = [
            np.r_[np.arange(FIRST_VALUE_BIN), level_bins] for level_bins in bins.levels.by_column
        ]
        by_level = partial(_by_level, [*ranges, *levels])
        marginals = card.marginals
        if marginals:
            marginals = marginals._replace(curves=tuple(map(by_level, marginals.curves)))
        return Formula(
            card.log_prior,
            bins.cuts,
            bins.blanks,
            card.fading,
            np.arange(len(self.class_counts)),
            tuple(map(by_level, card.tables)),
            card.points,
            blank_patterns=bins.patterns,
            marginals=marginals,
        )

    def pruned(self) -> tuple["ScorecardModel", list[np.ndarray]] | None:
        bins = self.card.bins
        masks = [level_bins != UNKNOWN_BIN for level_bins in bins.levels.by_column]
        if all(mask.all() for mask in masks):
            return None
        levels = LevelBins(tuple(map(np.compress, masks, bins.levels.by_column)))
        card = replace(self.card, bins=replace(bins, levels=levels))
        return replace(self, card=card), masks

    def state(self) -> State:
        return {
            "class_counts": self.class_counts,
            "card": self.card.state(),
            "highlights": self.highlights.state(),
            "fitted_rows": self.fitted_rows,
            "domain": self.known_domain.state(),
            "reading": self.reading and self.reading.state(),
        }

    @classmethod
    def restore(cls, state: State, shape: Shape, settings: ScorecardSettings) -> "ScorecardModel":
        class_counts = checked_counts(state, "class_counts", shape.n_classes)
        require(0 < class_counts.sum() < np.inf, "its classes have no rows")
        card = Card.restore(state["card"], shape)
        highlights = Highlights.restore(state["highlights"], card)
        domain = TrainingBounds.restore(state["domain"], shape)
        model = cls(settings, class_counts, card, highlights, int(state["fitted_rows"]), domain)
        if not shape.bags:
            return model
        from nearbayes.models.text.model import TextModel

        return replace(model, reading=TextModel.restore(state["reading"], shape))

    def _answers(self, rows: Rows, threads: int, logs: bool) -> np.ndarray:
        card, compiled = self.card, self.card.compiles(len(rows))
        size = max(256, _CELLS_AT_ONCE // (len(card.fading) + len(card.log_prior)))
        if len(rows) <= size:  # For one row, the machinery of chunks would take as long again.
            return np.ascontiguousarray(self._softmax(rows, compiled, logs))
        answers = np.empty((len(rows), len(card.log_prior)))

        def answer(chunk: slice) -> None:
            answers[chunk] = self._softmax(rows[chunk], compiled, logs)

        map_chunks(answer, len(rows), size, threads, say("Predicting"))
        return answers

    def _softmax(self, rows: Rows, compiled: bool, logs: bool) -> np.ndarray:
        card = self.card
        scores = card.evidence(card.bins.of(rows, compiled), compiled)
        if self.reading:
            scores *= self.reading.weights.says(rows)
            scores += self.reading.evidence(rows, 1).sum(axis=(0, 1)).T
        scores += card.log_prior[:, None]
        scores -= np.maximum.reduce(scores)
        odds = np.exp(scores)
        totals = np.add.reduce(odds)
        return (scores - np.log(totals) if logs else odds / totals).T


def _by_level(bins: list[np.ndarray], table: LookupTable) -> LookupTable:
    """With a bin for each level, as a formula has. `bins` gives each one's bin in the card."""
    groups = tuple(map(np.take, table.groups, (bins[column] for column in table.columns)))
    if len(groups) == 1:
        return LookupTable.curve(table.columns[0], table.values[groups])
    return table._replace(groups=groups)


def _out_of_fold(
    examples: Examples, tried: list[tuple["Split", np.ndarray]], log_prior: np.ndarray
) -> Rehearsal | None:
    """The predictions that tuning made for its validation rows, if it had any."""
    if not tried:
        return None
    validation = examples[np.concatenate([positions for (_, positions), _ in tried])]
    scores = log_prior + np.concatenate([evidence for _, evidence in tried])
    return Rehearsal(validation.labels, np.exp(log_softmax(scores)), validation.weights)
