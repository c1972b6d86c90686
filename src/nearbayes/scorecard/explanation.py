"""The scorecard explains itself by the few terms that matter most, and the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple, cast

import numpy as np

from nearbayes.explanation.base import MOST_CLASSES, Case, Explanation
from nearbayes.explanation.evidence import Part, evidence, signed
from nearbayes.messages import say
from nearbayes.messages.layout import percent
from nearbayes.messages.page import Page, TextTable
from nearbayes.scorecard.card import Card
from nearbayes.table.rows import Rows
from nearbayes.table.values import cell_text

MOST_TERMS = 10
_SCORES_AT_ONCE = 1 << 22


class Term(NamedTuple):
    columns: tuple[int, ...]
    evidence: np.ndarray  # by class


def explained(card: Card, cases: list[Case], rows: Rows) -> Iterator["ScorecardExplanation"]:
    every, size = list(card.terms), 1 + _SCORES_AT_ONCE // (len(card.terms) * len(card.log_prior))
    for start in range(0, len(rows), size):
        bins = card.bins.of(rows[start : start + size])
        trusts = np.broadcast_to(card.trust(bins), bins.shape[1])
        terms = np.stack([card.term(columns, bins) for columns in every], axis=1)
        for case, trust, own in zip(cases[start:], trusts, terms, strict=False):
            own *= trust
            winner, rival = case.ranking(own.sum(axis=0) + card.log_prior)[:2]
            order = np.argsort(-np.abs(own[:, winner] - own[:, rival]), kind="stable")
            first, others = order[:MOST_TERMS], order[MOST_TERMS:]
            kept = [Term(every[at], own[at].copy()) for at in first]
            rest = own[others].sum(axis=0)
            yield ScorecardExplanation(case, card.log_prior, kept, rest, len(others), float(trust))


@dataclass(frozen=True, repr=False, eq=False)
class ScorecardExplanation(Explanation):
    """The log prior, the terms and the rest add up to the scores, whose softmax is the answer."""

    _log_prior: np.ndarray
    _terms: list[Term]
    _rest: np.ndarray
    _n_rest: int
    _trust: float  # already applied

    @property
    def _scores(self) -> np.ndarray:
        return self._log_prior + sum(term.evidence for term in self._terms) + self._rest

    def _parts(self) -> dict[str, Any]:
        case, names = self._case, list(self._case.values)
        return {
            "log_prior": case.by_label(self._log_prior),
            "terms": [
                {
                    "columns": [names[at] for at in columns],
                    "values": [case.values[names[at]] for at in columns],
                    "evidence": case.by_label(evidence),
                }
                for columns, evidence in self._terms
            ],
            "rest": {"terms": self._n_rest, "evidence": case.by_label(self._rest)},
            "trust": self._trust,
        }

    def _reasons(self) -> Page:
        # Its terms take the place of the columns.
        case = replace(self._case, values={})
        sentence, table = evidence(case, self._scores, np.empty(0), self._lines())
        page = [sentence, self._with_partners(cast(TextTable, table))]
        if abs(self._trust - 1) >= 0.005:
            page.append(
                say(
                    "Blank or unseen cells add nothing, and scale the others by {trust:.2f}.",
                    trust=self._trust,
                )
            )
        return page

    def _steps(self) -> Page:
        case, scores = self._case, self._scores
        shown = case.ranking(scores)[:MOST_CLASSES]
        parts = [*self._lines(), Part(say("(total)"), "", scores)]
        rows = [[part.name, part.value, *map(signed, part.scores[shown])] for part in parts]
        rows.append([say("probability"), "", *map(percent, case.probabilities[shown])])
        return [
            say(
                "Add each term to the log prior. The probabilities are in proportion to exp(total):"
            ),
            self._with_partners(TextTable(["", "", *map(case.name, shown)], rows, "<<>")),
        ]

    def _lines(self) -> list[Part]:
        """A term goes by its first column."""
        parts = [Part(*self._cell(columns[0]), evidence) for columns, evidence in self._terms]
        if self._n_rest:
            parts.append(Part(say("({count:,} more terms)", count=self._n_rest), "", self._rest))
        return [*parts, Part(say("(prior)"), "", self._log_prior)]

    def _with_partners(self, table: TextTable) -> TextTable:
        """Each further column of a term gets a line under it, since one line would be clipped."""
        rows = []
        for row, term in zip_longest(table.rows, self._terms):
            rows.append(row)
            for name, value in map(self._cell, term.columns[1:] if term else ()):
                rows.append([f"  × {name}", value, *[""] * (len(row) - 2)])
        return table._replace(rows=rows)

    def _cell(self, column: int) -> tuple[str, str]:
        name, value = list(self._case.values.items())[column]
        return name, cell_text(value)
