"""The scorecard as a `Model`: its tables, plus a text model if there are text columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError
from nearbayes.core.fields import Array, Deferred, Known, Shared, Unsaved
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.decision import rarer_class
from nearbayes.models.description import DescriptionContext
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.formula import BLANK_BIN, UNKNOWN_BIN, Formula, LookupTable, Marginals
from nearbayes.models.losses import Loss, break_ties, log_softmax
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model, Stream
from nearbayes.models.scorecard.bin_totals import BinTotals
from nearbayes.models.scorecard.binning import LevelBins
from nearbayes.models.scorecard.card import Scorecard
from nearbayes.models.scorecard.constraints import Constraints
from nearbayes.models.scorecard.explanation import column_contributions, explain_rows
from nearbayes.models.scorecard.sampling import TableTotals, sample_stream
from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.models.scorecard.summary import TopInteractions

if TYPE_CHECKING:
    from nearbayes.models.scorecard.description import ScorecardDescription
    from nearbayes.models.text.model import TextModel

_CHUNK_CELLS = 1 << 18


def text_model_class() -> type:
    """Imported only for a table with texts, since it needs SciPy."""
    from nearbayes.models.text.model import TextModel

    return TextModel


def _with_positive(constraints: Constraints, class_counts: np.ndarray) -> Constraints:
    """Unless one was named, the positive class is the rarer, as it is for a decision rule."""
    if len(class_counts) != 2:
        raise InputError(
            say(
                "--monotone (monotone=) needs two classes or a numeric target, but the number of "
                "classes is {count:,}. Make the target yes or no, or drop the constraint.",
                count=len(class_counts),
            )
        )
    if constraints.positive is not None:
        return constraints
    return replace(constraints, positive=rarer_class(class_counts))


@dataclass(frozen=True, eq=False)
class ScorecardModel(Model):
    settings: Annotated[ScorecardSettings, Shared()]
    class_counts: Annotated[np.ndarray, Array(float, "n_outputs", low=0)]  # one, for a number
    constraints: Constraints
    card: Scorecard
    top_interactions: TopInteractions
    fitted_rows: int  # fewer than the table's, if it was sampled
    bin_totals: BinTotals | None  # None in a file of format 2
    text_model: Annotated["TextModel", Deferred(text_model_class)] | None = None
    # These two are for the monitor, which saves what it needs of them.
    summary: Annotated[TableSummary | None, Unsaved()] = None
    validation_predictions: Annotated[OutOfFold[Any] | None, Unsaved()] = None

    @classmethod
    def fit(cls, examples: Examples, settings: ScorecardSettings, threads: int) -> "ScorecardModel":
        examples = examples.with_normalized_weights()
        return cls._fit(examples, TableTotals.of(examples, threads), settings, threads)

    @classmethod
    def fit_stream(cls, stream: Stream, settings: ScorecardSettings) -> "ScorecardModel":
        sample, totals = sample_stream(stream)
        return cls._fit(sample, totals, settings, stream.runner.threads)

    @classmethod
    def _fit(
        cls, examples: Examples, totals: TableTotals, settings: ScorecardSettings, threads: int
    ) -> "ScorecardModel":
        # Predicting needs none of SciPy, which this imports.
        from nearbayes.models.scorecard.parts import fit_parts

        seed = settings.random_state
        constraints = settings.constraints
        if settings.monotone and not examples.is_regression:
            constraints = _with_positive(constraints, totals.stratum_weights)
        order, hashes = shuffle_by_content(examples, seed)
        examples = examples[order]
        card, text_model, predictions = fit_parts(examples, hashes, constraints, seed, threads)
        if predictions:
            # Folds by time train on far fewer rows than the final model, and so are less sure.
            if examples.times is None and not text_model:
                predictions = predictions.unshuffled(order)
            predictions = predictions.without_models()
        return cls(
            settings.unresolved(),
            totals.stratum_weights,
            constraints,
            card,
            TopInteractions.of(card, examples, hashes),
            len(examples),
            BinTotals.of(card.mapper, examples),
            text_model,
            totals.summary.without_single_words(),
            predictions,
        )

    def validate(self, known: Known) -> None:
        require(0 < self.class_counts.sum() < np.inf, "its classes have no rows")
        require(bool(self.text_model) == bool(known.n_texts), "its text columns have no model")

    @property
    def loss(self) -> Loss:
        return self.card.loss

    @cached_property
    def precedence(self) -> np.ndarray:
        """The baseline already favours a commoner class, so a tie goes to the first."""
        return np.arange(len(self.class_counts))

    def scores(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map_scores(np.transpose, rows, threads)

    def responses(self, rows: Rows, threads: int) -> np.ndarray:
        def link(scores: np.ndarray) -> np.ndarray:
            responses = self.loss.link(scores, axis=0, out=scores).T
            return responses if len(scores) == 1 else break_ties(responses, self.precedence)

        return self._map_scores(link, rows, threads)

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map_scores(lambda scores: log_softmax(scores, axis=0).T, rows, threads)

    def out_of_fold(self, sample: Examples, threads: int) -> OutOfFold[Any] | None:
        if self.constraints.max_bins:  # Each fold must choose its own bins.
            # A fit cannot take the levels that `pruned` has dropped, so they count as blanks.
            rows = sample.rows
            known = Rows(rows.numbers, rows.codes.clip(BLANK), rows.levels, rows.bags)
            return super().out_of_fold(replace(sample, rows=known), threads)
        return self.validation_predictions

    def settings_for(self, n_rows: int) -> ScorecardSettings:
        return self.settings.resolved(self.constraints)

    def clear_trends(self, positive: int | None) -> dict[int, int]:
        """The constraints to suggest for columns that have none: 1 for up, and -1 for down.

        `positive` is a class's code, or None for a numeric target.
        """
        # Predicting needs none of SciPy, which this imports.
        from nearbayes.models.scorecard.trends import clear_trends

        if not self.bin_totals or len(self.card.baseline) != (1 if positive is None else 2):
            return {}
        trends = clear_trends(self.card, self.bin_totals, self.top_interactions, positive)
        return {
            column: sign
            for column, sign in trends.items()
            if not self.constraints.direction(column)
        }

    @property
    def out_of_bag(self) -> OutOfFold[Any] | None:
        record = self.validation_predictions
        return None if record is None or record.kept_positions is None else record

    def explain(self, instances: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        return list(explain_rows(self.card, self.text_model, instances, rows))

    def column_contributions(self, rows: Rows, threads: int) -> np.ndarray:
        return column_contributions(self.card, self.text_model, rows)

    def describe(self, context: DescriptionContext) -> "ScorecardDescription":
        # Predicting needs none of this.
        from nearbayes.models.scorecard.description import ScorecardDescription

        return ScorecardDescription(self, context)

    def notices(self, schema: Schema, classes: list[str]) -> list[str]:
        from nearbayes.models.scorecard.trends import opposed_constraints

        assert self.summary
        return [
            say(
                "--monotone (monotone=) leaves {name!r} with almost no effect, because the "
                "probability of {label} goes the other way in these rows. Check the direction, or "
                "name the class that you mean with --positive (positive=).",
                name=schema.number_columns[column].name,
                label=classes[self.constraints.positive or 0],
            )
            for column in opposed_constraints(self.card, self.constraints, self.summary.moments)
        ]

    def formula(self) -> Formula:
        card = self.card
        marginals = None
        if card.backoff:
            curves = tuple(map(self._unpooled, card.backoff.marginals))
            marginals = Marginals(curves, card.backoff.redundancies)
        return Formula(
            card.baseline,
            card.mapper.edges,
            card.mapper.blank_bins,
            card.log_shrinkage,
            self.precedence,
            tuple(map(self._unpooled, card.tables)),
            card.points_per_unit,
            blank_patterns=card.mapper.patterns,
            marginals=marginals,
        )

    def pruned(self) -> tuple["ScorecardModel", list[np.ndarray]] | None:
        mapper = self.card.mapper
        masks = [bins != UNKNOWN_BIN for bins in mapper.level_bins.by_column]
        if all(mask.all() for mask in masks):
            return None
        level_bins = LevelBins(tuple(map(np.compress, masks, mapper.level_bins.by_column)))
        card = replace(self.card, mapper=replace(mapper, level_bins=level_bins))
        return replace(self, card=card), masks

    def _map_scores(
        self, finish: Callable[[np.ndarray], np.ndarray], rows: Rows, threads: int
    ) -> np.ndarray:
        """`finish` turns each chunk's (outputs, rows) of raw scores into (rows, outputs)."""
        backend = self.card.choose_backend(len(rows))
        n_outputs = len(self.card.baseline)
        chunk_size = max(256, _CHUNK_CELLS // (self.card.n_columns + n_outputs))
        if len(rows) <= chunk_size:  # For one row, the machinery of chunks would double the time.
            return np.ascontiguousarray(finish(self._chunk_scores(rows, backend)))
        results = np.empty((len(rows), n_outputs))

        def fill(chunk: slice) -> None:
            results[chunk] = finish(self._chunk_scores(rows[chunk], backend))

        map_chunks(fill, len(rows), chunk_size, threads, say("Predicting"))
        return results

    def _chunk_scores(self, rows: Rows, backend: kernels.Backend) -> np.ndarray:
        """(outputs, rows), since NumPy is slow to reduce along a short last axis."""
        scores = self.card.contributions(self.card.mapper.transform(rows, backend), backend)
        if self.text_model:
            scores *= self.text_model.weights.dense_weights(rows)
            scores += self.text_model.contributions(rows, 1).sum(axis=(0, 1)).T
        scores += self.card.baseline[:, None]
        return scores

    def _unpooled(self, table: LookupTable) -> LookupTable:
        """With a bin for each level of a category, as a formula has."""
        mapper = self.card.mapper
        groups = []
        for column, bin_groups in zip(table.columns, table.groups, strict=True):
            category = column - len(mapper.edges)
            if category < 0:
                groups.append(bin_groups)
            else:
                level_bins = mapper.level_bins.by_column[category]
                groups.append(bin_groups[np.r_[UNKNOWN_BIN, BLANK_BIN, level_bins]])
        if len(groups) == 1:
            return LookupTable.main_effect(table.columns[0], table.values[groups[0]])
        return table._replace(groups=tuple(groups))
