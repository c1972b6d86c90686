"""The scorecard explains itself by the few terms that matter most, and the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.decoding import cell_text
from nearbayes.data.rows import Rows
from nearbayes.models.explanation.additive import Contribution, signed
from nearbayes.models.explanation.additive import contribution_table as evidence
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation, Instance
from nearbayes.models.explanation.words import TextContributions, text_contributions
from nearbayes.models.scorecard.card import Card

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

MOST_TERMS = 10
_SCORES_AT_ONCE = 1 << 22


class Term(NamedTuple):
    columns: tuple[int, ...]
    evidence: np.ndarray  # by class


def explained(
    card: Card, reading: "TextModel | None", cases: list[Instance], rows: Rows
) -> Iterator["ScorecardExplanation"]:
    every = [*card.terms, *((rows.n_dense + at,) for at in range(len(rows.bags)))]
    size = 1 + _SCORES_AT_ONCE // (len(every) * len(card.log_prior))
    for start in range(0, len(rows), size):
        bins = card.bins.of(some := rows[start : start + size])
        trusts = np.broadcast_to(card.trust(bins), len(some))
        scales = reading.weights.says(some)[:, None] if reading else 1
        texts = reading.evidence(some, 1).sum(axis=1) if reading else ()
        terms = np.stack([*(term * scales for term in card.weighted_terms(bins)), *texts], axis=1)
        for case, trust, own in zip(cases[start:], trusts, terms, strict=False):
            winner, rival = case.ranking(own.sum(axis=0) + card.log_prior)[:2]
            order = np.argsort(-np.abs(own[:, winner] - own[:, rival]), kind="stable")
            listed = (np.arange(len(order)) < MOST_TERMS) | (order >= len(card.terms))
            kept = [Term(every[at], own[at].copy()) for at in order[listed]]
            rest = own[order[~listed]].sum(axis=0), int(np.count_nonzero(~listed))
            yield ScorecardExplanation(case, card.log_prior, kept, *rest, float(trust), reading)


@dataclass(frozen=True, repr=False, eq=False)
class ScorecardExplanation(Explanation):
    """The log prior, the terms and the rest add up to the scores, whose softmax is the answer."""

    _log_prior: np.ndarray
    _terms: list[Term]
    _rest: np.ndarray
    _n_rest: int
    _trust: float  # already applied
    _reading: "TextModel | None"

    @property
    def _scores(self) -> np.ndarray:
        return self._log_prior + sum(term.evidence for term in self._terms) + self._rest

    def _words(self) -> dict[tuple[int, ...], TextContributions]:
        """By term."""
        if not self._reading:
            return {}
        row = self._instance.row
        texts = sorted((t for t in self._terms if t.columns[0] >= row.n_dense), key=itemgetter(0))
        totals, by_token = (
            np.array([t.evidence for t in texts]),
            partial(self._reading.token_evidence, row),
        )
        found = text_contributions(self._instance, self._scores, totals, by_token)
        return {term.columns: words for term, words in zip(texts, found, strict=True)}

    def _parts(self) -> dict[str, Any]:
        case, names, words = self._instance, list(self._instance.values), self._words()
        return {
            "log_prior": case.by_label(self._log_prior),
            "terms": [
                {
                    "columns": [names[at] for at in columns],
                    "values": [case.values[names[at]] for at in columns],
                    "evidence": case.by_label(evidence),
                    **(words[columns].as_json() if columns in words else {}),
                }
                for columns, evidence in self._terms
            ],
            "rest": {"terms": self._n_rest, "evidence": case.by_label(self._rest)},
            "trust": self._trust,
        }

    def _reasons(self) -> Page:
        # Its terms take the place of the columns.
        case = replace(self._instance, values={})
        sentence, table = evidence(case, self._scores, np.empty(0), self._lines())
        page = [sentence, self._with_partners(cast(TextTable, table))]
        if abs(self._trust - 1) >= 0.005:
            page.append(say("Blank or unseen cells add nothing, and the others allow for that."))
        return page + [block for words in self._words().values() for block in words.page()]

    def _steps(self) -> Page:
        case, scores = self._instance, self._scores
        shown = case.ranking(scores)[:MAX_CLASSES]
        parts = [*self._lines(), Contribution(say("(total)"), "", scores)]
        rows = [[part.name, part.value, *map(signed, part.scores[shown])] for part in parts]
        rows.append([say("probability"), "", *map(percent, case.probabilities[shown])])
        return [
            say(
                "Add each term to the log prior. The probabilities are in proportion to exp(total):"
            ),
            self._with_partners(TextTable(["", "", *map(case.name, shown)], rows, "<<>")),
        ]

    def _lines(self) -> list[Contribution]:
        """A term goes by its first column."""
        parts = [
            Contribution(*self._cell(columns[0]), evidence) for columns, evidence in self._terms
        ]
        if self._n_rest:
            parts.append(
                Contribution(say("({count:,} more terms)", count=self._n_rest), "", self._rest)
            )
        return [*parts, Contribution(say("(prior)"), "", self._log_prior)]

    def _with_partners(self, table: TextTable) -> TextTable:
        """Each further column of a term gets a line under it, since one line would be clipped."""
        rows = []
        for row, term in zip_longest(table.rows, self._terms):
            rows.append(row)
            for name, value in map(self._cell, term.columns[1:] if term else ()):
                rows.append([f"  × {name}", value, *[""] * (len(row) - 2)])
        return table._replace(rows=rows)

    def _cell(self, column: int) -> tuple[str, str]:
        name, value = list(self._instance.values.items())[column]
        return name, cell_text(value)
