"""A scorecard's prediction, as its largest terms and the sum of the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.page import Page
from nearbayes.data.rows import Rows
from nearbayes.models.explanation.additive import AdditiveExplanation, Contribution
from nearbayes.models.explanation.base import Instance, effect
from nearbayes.models.explanation.words import TokenContributions
from nearbayes.models.scorecard.card import Scorecard

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

MAX_TERMS = 10  # A text column is listed even if it is not among them.
_CHUNK_SCORES = 1 << 22


@dataclass(frozen=True, repr=False, eq=False)
class ScorecardExplanation(AdditiveExplanation):
    _columns: list[tuple[int, ...]]  # of each listed term
    _rest: np.ndarray  # the sum of the other terms
    _n_rest: int
    _shrinkage: float  # already applied
    _text_model: "TextModel | None"

    _max_terms = None

    @property
    def _term_columns(self) -> Sequence[tuple[int, ...]]:
        return self._columns

    def _other_contributions(self) -> list[Contribution]:
        return _rest_line(self._n_rest, self._rest)

    def _table_lines(self, max_terms: int | None) -> list[Contribution]:
        """An interaction that would read +0.00 is summed with the unlisted terms."""
        listed: list[Contribution] = []
        n_rest = self._n_rest
        rest = self._rest
        for line in self._ranked_terms():
            reads_as_zero = self._signed(self._effect(line.scores)) == self._signed(0)
            if (line.partners and reads_as_zero) or len(listed) == max_terms:
                n_rest += 1
                rest = rest + line.scores
            else:
                listed.append(line)
        return [*listed, *_rest_line(n_rest, rest)]

    def _token_contributions(self, bag_index: int) -> TokenContributions:
        assert self._text_model
        return self._text_model.token_contributions(self._instance.row, bag_index)

    def _term_identity(self, columns: tuple[int, ...]) -> dict[str, Any]:
        names, values = zip(*(self._cells[column] for column in columns), strict=True)
        return {"columns": list(names), "values": list(values)}

    def _parts(self) -> dict[str, Any]:
        total = self._instance.by_label(self._rest)
        rest = {"terms": self._n_rest, self._contribution_key: total}
        return super()._parts() | {"rest": rest, "trust": self._shrinkage}

    def _remarks(self) -> Page:
        if abs(self._shrinkage - 1) < 0.005:
            return []
        return [
            say(
                "Blank or unseen cells contribute nothing, and the other terms are adjusted for it."
            )
        ]


def _rest_line(n_terms: int, total: np.ndarray) -> list[Contribution]:
    if not n_terms:
        return []
    return [Contribution(say("({count:,} more terms)", count=n_terms), "", total)]


def explain_rows(
    card: Scorecard, text_model: "TextModel | None", instances: list[Instance], rows: Rows
) -> Iterator[ScorecardExplanation]:
    text_terms = [(rows.n_dense + position,) for position in range(len(rows.bags))]
    term_columns = [*card.terms, *text_terms]
    chunk_size = 1 + _CHUNK_SCORES // (len(term_columns) * len(card.baseline))
    for start in range(0, len(rows), chunk_size):
        chunk = rows[start : start + chunk_size]
        bins = card.mapper.transform(chunk)
        shrinkages = np.broadcast_to(card.shrinkage(bins), len(chunk))
        by_term = card.term_contributions(bins)
        if text_model:
            dense_weights = text_model.weights.dense_weights(chunk)[:, None]
            by_term = [contributions * dense_weights for contributions in by_term]
            by_term.extend(text_model.contributions(chunk, 1).sum(axis=1))
        for row, contributions in enumerate(np.stack(by_term, axis=1)):
            instance = instances[start + row]
            compared = instance.ranking(contributions.sum(axis=0) + card.baseline)[:2]
            order = np.argsort(-np.abs(effect(contributions, compared)), kind="stable")
            is_listed = (np.arange(len(order)) < MAX_TERMS) | (order >= len(card.terms))
            listed = order[is_listed]
            rest = order[~is_listed]
            yield ScorecardExplanation(
                instance,
                card.baseline,
                contributions[listed],
                [term_columns[term] for term in listed],
                contributions[rest].sum(axis=0),
                len(rest),
                float(shrinkages[row]),
                text_model,
            )
