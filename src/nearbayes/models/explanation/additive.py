"""The explanation of a model whose raw scores are a baseline plus one contribution for each term.

Naive Bayes, the scorecard and auto all have this form. The text shows each contribution to the log
odds of the explained class against the runner-up, and the JSON has it for every class.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, clip, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.decoding import cell_text
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation, Instance
from nearbayes.models.explanation.words import (
    TextContributions,
    TokenContributions,
    split_among_words,
)

_BAR_WIDTH = 8
_TEXT_WIDTH = 18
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

    _baseline: np.ndarray  # (outputs,): the log prior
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

    @cached_property
    def _scores(self) -> np.ndarray:
        others = sum(other.scores for other in self._other_contributions())
        return self._baseline + self._contributions.sum(axis=0) + others

    def _parts(self) -> dict[str, Any]:
        by_label = self._instance.by_label
        terms = [
            self._term_identity(columns) | {self._json_key: by_label(scores)}
            for columns, scores in zip(self._term_columns, self._contributions, strict=True)
        ]
        for term, text in self._texts().items():
            terms[term] |= text.as_json(self._json_key)
        return {"log_prior": by_label(self._baseline), "terms": terms}

    def _reasons(self) -> Page:
        if len(self._scores) < 2:
            return [say("The model has seen only one class.")]
        focus, runner_up = self._instance.ranking(self._scores)[:2]
        page = _log_odds_table(self._instance, self._table_lines(focus, runner_up), self._scores)
        page += self._remarks()
        for text in self._texts().values():
            page += text.page()
        return page

    def _table_lines(self, focus: int, runner_up: int) -> list[Contribution]:
        return [*self._largest_terms(focus, runner_up), *self._closing_lines()]

    def _remarks(self) -> Page:
        """Sentences to put under the table of contributions."""
        return []

    def _steps(self) -> Page:
        return self._sum_table([*self._term_lines(), *self._closing_lines()])

    def _sum_table(self, lines: Sequence[Contribution]) -> Page:
        """These lines, which add up to the scores, for each of the likeliest classes."""
        instance = self._instance
        shown = instance.ranking(self._scores)[:MAX_CLASSES]
        rows = []
        for line in [*lines, Contribution(say("(total)"), "", self._scores)]:
            rows += _table_rows(line, list(map(signed, line.scores[shown])))
        rows.append([say("probability"), "", *map(percent, instance.probabilities[shown])])
        return [
            say("Add up each class's column. Its probability is in proportion to exp(total):"),
            TextTable(["", "", *map(instance.name, shown)], rows, "<<>"),
        ]

    @property
    def _baseline_line(self) -> Contribution:
        return Contribution(say("(prior)"), "", self._baseline)

    def _closing_lines(self) -> list[Contribution]:
        return [*self._other_contributions(), self._baseline_line]

    def _term_lines(self) -> list[Contribution]:
        lines = []
        for columns, scores in zip(self._term_columns, self._contributions, strict=True):
            (name, value), *partners = map(self._cell_as_text, columns)
            lines.append(Contribution(name, value, scores, tuple(partners)))
        return lines

    def _largest_terms(self, focus: int, runner_up: int) -> list[Contribution]:
        def size(line: Contribution) -> float:
            return abs(np.nan_to_num(_log_odds(line.scores, focus, runner_up), nan=np.inf))

        lines = sorted(self._term_lines(), key=size, reverse=True)
        if self._max_terms is None or len(lines) <= self._max_terms + 1:
            return lines
        rest = lines[self._max_terms :]
        name = say("({count:,} more columns)", count=len(rest))
        total = np.sum([line.scores for line in rest], axis=0)
        return [*lines[: self._max_terms], Contribution(name, "", total)]

    def _texts(self) -> dict[int, TextContributions]:
        """By term, in the order of the text columns."""
        instance = self._instance
        compared = instance.ranking(self._scores)[:2]
        texts = {}
        for bag_index, column in enumerate(instance.schema.bag_columns):
            term = self._term_columns.index((instance.row.n_dense + bag_index,))
            tokens = self._token_contributions(bag_index)
            total = self._contributions[term]
            texts[term] = split_among_words(instance, column, tokens, total, compared)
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


def _log_odds(scores: np.ndarray, focus: int, runner_up: int) -> float:
    """NaN if both classes have probability 0."""
    return float(scores[focus]) - float(scores[runner_up])


def _log_odds_table(instance: Instance, lines: list[Contribution], total: np.ndarray) -> Page:
    focus, runner_up = instance.ranking(total)[:2]
    log_odds = [_log_odds(line.scores, focus, runner_up) for line in lines]
    largest = max((abs(size) for size in log_odds if np.isfinite(size)), default=0) or 1

    def favoured(size: float) -> str:
        if abs(size) > _NEGLIGIBLE:
            return instance.name(focus if size > 0 else runner_up)
        return ""

    def bar(size: float) -> list[str]:
        """The cells to the left and right of an axis."""
        length = round(min(abs(size) / largest, 1) * _BAR_WIDTH) if favoured(size) else 0
        blocks = "■" * length
        return [blocks, "│"] if size < 0 else ["", "│" + blocks]

    rows = []
    for line, size in zip(lines, log_odds, strict=True):
        rows += _table_rows(line, [signed(size), favoured(size), *bar(size)])
    overall = _log_odds(total, focus, runner_up)
    rows.append([say("(total)"), "", signed(overall), favoured(overall), "", ""])
    title = say(
        "Contributions to the log odds of {label} against {runner_up} (+0.7 doubles the odds):",
        label=instance.name(focus),
        runner_up=instance.name(runner_up),
    )
    header = [say("column"), say("value"), say("log odds"), say("favours"), "", ""]
    return [title, TextTable(header, rows, "<<><><")]


def _table_rows(line: Contribution, figures: list[str]) -> list[list[str]]:
    """Each further column of an interaction gets its own row, since one row would be clipped."""
    empty = [""] * len(figures)
    partners = [[f"  × {name}", value, *empty] for name, value in line.partners]
    return [[line.name, line.value, *figures], *partners]
