"""The explanation of a model whose raw scores are a baseline plus one contribution for each term.

Naive Bayes, the scorecard and auto all have this form. The text shows each contribution to the log
odds of the explained class against the runner-up, and the JSON has it for every class. For a
numeric target, the contributions are in its units.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

import numpy as np
from rich.cells import cell_len

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, amount, clip, percent
from nearbayes.core.messages.page import MAX_CELL_WIDTH, Page, TextTable
from nearbayes.data.decoding import cell_text
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation, effect, precision_for
from nearbayes.models.explanation.words import (
    TextContributions,
    TokenContributions,
    split_among_words,
)
from nearbayes.models.points import PointScale

_BAR_WIDTH = 8
_TEXT_WIDTH = 18
_BRIEF_TERMS = 5
_NEGLIGIBLE = 1e-9  # Log odds this small favour neither class.


class Contribution(NamedTuple):
    """One line of a table."""

    name: str
    value: str
    scores: np.ndarray  # (outputs,)
    partners: tuple[tuple[str, str], ...] = ()  # the name and value of an interaction's others


@dataclass(frozen=True, repr=False, eq=False)
class AdditiveExplanation(Explanation):
    """scores = baseline + the terms' contributions + those of `_other_contributions`"""

    _baseline: np.ndarray  # (outputs,): the log prior, or the base value
    _contributions: np.ndarray  # (terms, outputs)

    _json_key: ClassVar[str] = "evidence"  # for a term's contributions
    _max_terms: ClassVar[int | None] = 12  # The text form sums any smaller ones in one line.

    # For each model to fill in or replace

    @property
    def _term_columns(self) -> Sequence[tuple[int, ...]]:
        """The columns of each term. A text column is always a term on its own."""
        return [(column,) for column in range(len(self._contributions))]

    def _other_contributions(self) -> list[Contribution]:
        """Those that belong to no term."""
        return []

    @abstractmethod
    def _token_contributions(self, bag_index: int) -> TokenContributions:
        """Of one of the row's text columns."""

    def _term_identity(self, columns: tuple[int, ...]) -> dict[str, Any]:
        """How the JSON names a term."""
        name, value = self._cells[columns[0]]
        return {"column": name, "value": value}

    # What they share

    def brief_page(self) -> Page:
        return self._contribution_page(_BRIEF_TERMS)

    @cached_property
    def _scores(self) -> np.ndarray:
        others = sum(other.scores for other in self._other_contributions())
        return self._baseline + self._contributions.sum(axis=0) + others

    @cached_property
    def _compared(self) -> list[int]:
        """The class that is explained and its runner-up, or the one output of a regressor."""
        return self._instance.ranking(self._scores)[:2]

    def _effect(self, scores: np.ndarray) -> float:
        """Raw scores as the text shows them: in log odds, or in the target's units."""
        return float(effect(scores, self._compared))

    def _signed(self, figure: float) -> str:
        """An `_effect` as text."""
        if self._instance.is_regression:
            return amount(figure, self._precision, signed=True)
        return signed(figure)

    @cached_property
    def _precision(self) -> float:
        """The amount whose decimals all the amounts share."""
        size = max(abs(self._instance.number), abs(float(self._baseline[0])))
        others = [other.scores for other in self._other_contributions()]
        largest = np.abs(np.vstack([self._contributions, *others])).max(initial=0)
        return precision_for(size, float(largest))

    @property
    def _clipped(self) -> np.ndarray:
        """(1,): what a regressor adds to a negative sum, if its target was never negative."""
        is_clipped = self._instance.number == 0 and self._scores[0] < 0
        return -self._scores if is_clipped else np.zeros(1)

    @property
    def _contribution_key(self) -> str:
        return "contribution" if self._instance.is_regression else self._json_key

    def _parts(self) -> dict[str, Any]:
        by_label = self._instance.by_label
        terms = [
            self._term_identity(columns) | {self._contribution_key: by_label(scores)}
            for columns, scores in zip(self._term_columns, self._contributions, strict=True)
        ]
        for term, text in self._texts().items():
            terms[term] |= text.as_json(self._contribution_key)
        if not self._instance.is_regression:
            return {"log_prior": by_label(self._baseline), "terms": terms}
        return {
            "base_value": by_label(self._baseline),
            "terms": terms,
            "clipped": by_label(self._clipped),
        }

    def _reasons(self) -> Page:
        return self._contribution_page(self._max_terms)

    def _contribution_page(self, max_terms: int | None) -> Page:
        instance = self._instance
        lines = self._table_lines(max_terms)
        if instance.is_regression:
            page = self._amount_table(lines)
        elif len(self._scores) < 2:
            return [say("The model has seen only one class.")]
        else:
            page = self._log_odds_table(lines)
        page += self._remarks()
        for text in self._texts().values():
            page += text.page()
        return page

    def _table_lines(self, max_terms: int | None) -> list[Contribution]:
        """Every contribution but the baseline: the largest terms, and then the rest in one line."""
        lines = self._ranked_terms()
        if max_terms is not None and len(lines) > max_terms + 1:
            rest = lines[max_terms:]
            name = say("({count:,} more columns)", count=len(rest))
            total = np.sum([line.scores for line in rest], axis=0)
            lines = [*lines[:max_terms], Contribution(name, "", total)]
        return [*lines, *self._other_contributions()]

    def _log_odds_table(self, lines: list[Contribution]) -> Page:
        focus, runner_up = map(self._instance.name, self._compared)
        lines = [*lines, self._baseline_line]
        log_odds = [self._effect(line.scores) for line in lines]

        def figures(scores: np.ndarray) -> list[str]:
            size = self._effect(scores)
            favoured = focus if size > 0 else runner_up
            return [
                signed(size),
                *self._points(scores),
                favoured if abs(size) > _NEGLIGIBLE else "",
            ]

        rows = []
        for line, bar in zip(lines, _bars(log_odds, _NEGLIGIBLE), strict=True):
            rows += _table_rows(line, [*figures(line.scores), *bar])
        rows.append([say("(total)"), "", *figures(self._scores), "", ""])
        title = say(
            "Contributions to the log odds of {label} against {runner_up} (+0.7 doubles the odds):",
            label=focus,
            runner_up=runner_up,
        )
        units = [say("log odds"), say("points")] if self._point_scale else [say("log odds")]
        header = [say("column"), say("value"), *units, say("favours"), "", ""]
        return [title, TextTable(header, rows, f"<<{'>' * len(units)}<><")]

    @property
    def _point_scale(self) -> PointScale | None:
        """Only with two classes is a score the sum of its terms' points."""
        rule = self._instance.rule
        return rule.points if rule and len(self._scores) == 2 else None

    def _points(self, scores: np.ndarray) -> list[str]:
        """One cell, or none if there is no scale. The baseline's includes the scale's offset."""
        scale = self._point_scale
        if scale is None:
            return []
        if scores is self._scores:
            return [f"{self._instance.score:.2f}"]
        assert self._instance.rule
        positive = self._instance.rule.positive or 0
        points = -scale.factor * float(effect(scores, [positive, 1 - positive]))
        return [f"{scale.offset + points:.2f}" if scores is self._baseline else signed(points)]

    def _amount_table(self, lines: list[Contribution]) -> Page:
        instance = self._instance
        lines = [*lines, *self._clip_lines()]
        amounts = [self._effect(line.scores) for line in lines]
        bars = _bars(amounts, _NEGLIGIBLE * self._precision)
        base_value = amount(float(self._baseline[0]), self._precision)
        rows = [[self._baseline_line.name, "", base_value, "", ""]]
        for line, size, bar in zip(lines, amounts, bars, strict=True):
            rows += _table_rows(line, [self._signed(size), *bar])
        rows.append([say("(prediction)"), "", amount(instance.number, self._precision), "", ""])
        title = say(
            "What each column adds to the base value of {target}:",
            target=instance.schema.target or say("the target"),
        )
        header = [say("column"), say("value"), say("contribution"), "", ""]
        return [title, TextTable(header, rows, "<<>><")]

    def _remarks(self) -> Page:
        """Sentences to put under the table of contributions."""
        return []

    def _steps(self) -> Page:
        return self._sum_table(
            [*self._term_lines(), *self._other_contributions(), self._baseline_line]
        )

    def _sum_table(self, lines: Sequence[Contribution]) -> Page:
        """These lines, which add up to the scores, for each of the likeliest classes."""
        instance = self._instance
        if instance.is_regression:
            return self._running_total_table([*lines, *self._clip_lines()])
        shown = instance.ranking(self._scores)[:MAX_CLASSES]
        rows = []
        for line in [*lines, Contribution(say("(total)"), "", self._scores)]:
            rows += _table_rows(line, list(map(signed, line.scores[shown])))
        rows.append([say("probability"), "", *map(percent, instance.responses[shown])])
        return [
            say("Add up each class's column. Its probability is in proportion to exp(total):"),
            TextTable(["", "", *map(instance.name, shown)], rows, "<<>"),
        ]

    def _running_total_table(self, lines: Sequence[Contribution]) -> Page:
        lines = sorted(lines, key=lambda line: line.scores is not self._baseline)
        amounts = [self._effect(line.scores) for line in lines]
        rows = []
        for line, size, total in zip(lines, amounts, accumulate(amounts), strict=True):
            rows += _table_rows(line, [self._signed(size), amount(total, self._precision)])
        return [
            say("Start from the base value and add each line. The last total is the prediction:"),
            TextTable(["", "", say("contribution"), say("running total")], rows, "<<>"),
        ]

    @property
    def _baseline_line(self) -> Contribution:
        name = say("(base value)") if self._instance.is_regression else say("(prior)")
        return Contribution(name, "", self._baseline)

    def _clip_lines(self) -> list[Contribution]:
        if not self._clipped.any():
            return []
        return [Contribution(say("(raised to 0: never negative)"), "", self._clipped)]

    def _term_lines(self) -> list[Contribution]:
        lines = []
        for columns, scores in zip(self._term_columns, self._contributions, strict=True):
            (name, value), *partners = map(self._cell_as_text, columns)
            lines.append(Contribution(name, value, scores, tuple(partners)))
        return lines

    def _ranked_terms(self) -> list[Contribution]:
        def size(line: Contribution) -> float:
            return abs(np.nan_to_num(self._effect(line.scores), nan=np.inf))

        return sorted(self._term_lines(), key=size, reverse=True)

    def _texts(self) -> dict[int, TextContributions]:
        """By term, in the order of the text columns."""
        instance = self._instance
        texts = {}
        for bag_index, column in enumerate(instance.schema.bag_columns):
            term = self._term_columns.index((instance.row.n_dense + bag_index,))
            tokens = self._token_contributions(bag_index)
            total = self._contributions[term]
            texts[term] = split_among_words(instance, column, tokens, total, self._compared)
        return texts

    @cached_property
    def _cells(self) -> list[tuple[str, Any]]:
        return list(self._instance.values.items())

    def _cell_as_text(self, column: int) -> tuple[str, str]:
        name, value = self._cells[column]
        if column >= self._instance.row.n_dense:  # A text is shown in full under the table.
            return name, clip(cell_text(value), _TEXT_WIDTH)
        return name, cell_text(value)


def signed(score: float) -> str:
    if np.isnan(score):
        return NOTHING
    return f"{score:+z.2f}" if abs(score) < 1e6 else f"{score:+.2e}"


def _bars(sizes: Sequence[float], negligible: float) -> Iterator[list[str]]:
    """For each figure, the cells to the left and right of an axis."""
    largest = max((abs(size) for size in sizes if np.isfinite(size)), default=0)
    for size in sizes:
        share = min(abs(size) / (largest or 1), 1) if abs(size) > negligible else 0
        blocks = "■" * round(share * _BAR_WIDTH)
        yield [blocks, "│"] if size < 0 else ["", "│" + blocks]


def _table_rows(line: Contribution, figures: list[str]) -> list[list[str]]:
    """An interaction that is too long for one row lists its columns under a row of its own."""
    cells = [(line.name, line.value), *line.partners]
    names = " × ".join(name for name, _ in cells)
    values = say(", ").join(value for _, value in cells)
    if not line.partners or max(cell_len(names), cell_len(values)) <= MAX_CELL_WIDTH:
        return [[names, values, *figures]]
    empty = [""] * len(figures)
    title = say("(these {count} columns together)", count=len(cells))
    return [[title, "", *figures], *([f"  {name}", value, *empty] for name, value in cells)]
