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
    _by_column: np.ndarray | None  # (columns, 1), for a numeric target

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
        parts = super()._parts()
        if self._by_column is None:
            parts["rest"] = rest
        else:  # Every regressor's `terms` are its columns.
            parts["tables"] = {"largest": parts["terms"], "rest": rest}
            parts["terms"] = self._column_records(self._by_column)
        return parts | {"trust": self._shrinkage}

    def _column_records(self, by_column: np.ndarray) -> list[dict[str, Any]]:
        key = self._contribution_key
        records = [
            {"column": name, "value": value, key: self._instance.by_label(contribution)}
            for (name, value), contribution in zip(self._cells, by_column, strict=True)
        ]
        for term, text in self._texts().items():
            (column,) = self._columns[term]
            records[column] |= text.as_json(key)
        return records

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
    term_columns = _term_columns(card, rows)
    for chunk in _chunks(card, rows):
        bins = card.mapper.transform(rows[chunk])
        shrinkages = np.broadcast_to(card.shrinkage(bins), bins.shape[1])
        by_term = _term_contributions(card, text_model, rows[chunk], bins)
        by_row = np.stack(by_term, axis=1)
        by_column = _shared_among_columns(by_term, term_columns, rows[chunk])
        for instance, contributions, of_columns, shrinkage in zip(
            instances[chunk], by_row, by_column, shrinkages, strict=True
        ):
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
                float(shrinkage),
                text_model,
                of_columns if instance.is_regression else None,
            )


def column_contributions(card: Scorecard, text_model: "TextModel | None", rows: Rows) -> np.ndarray:
    """(rows, columns, outputs). An interaction is shared equally among its columns."""
    by_column = np.zeros((len(rows), rows.n_dense + len(rows.bags), len(card.baseline)))
    term_columns = _term_columns(card, rows)
    for chunk in _chunks(card, rows):
        bins = card.mapper.transform(rows[chunk])
        by_term = _term_contributions(card, text_model, rows[chunk], bins)
        by_column[chunk] = _shared_among_columns(by_term, term_columns, rows[chunk])
    return by_column


def _shared_among_columns(
    by_term: list[np.ndarray], term_columns: list[tuple[int, ...]], rows: Rows
) -> np.ndarray:
    by_column = np.zeros((rows.n_dense + len(rows.bags), *by_term[0].shape))
    for columns, contributions in zip(term_columns, by_term, strict=True):
        share = contributions / len(columns)
        for column in columns:
            by_column[column] += share
    return by_column.swapaxes(0, 1)


def _term_columns(card: Scorecard, rows: Rows) -> list[tuple[int, ...]]:
    text_terms = [(rows.n_dense + position,) for position in range(len(rows.bags))]
    return [*card.terms, *text_terms]


def _chunks(card: Scorecard, rows: Rows) -> Iterator[slice]:
    size = 1 + _CHUNK_SCORES // ((len(card.terms) + len(rows.bags)) * len(card.baseline))
    return (slice(start, start + size) for start in range(0, len(rows), size))


def _term_contributions(
    card: Scorecard, text_model: "TextModel | None", rows: Rows, bins: np.ndarray
) -> list[np.ndarray]:
    """For each of `_term_columns`, (rows, outputs)."""
    by_term = card.term_contributions(bins)
    if text_model:
        dense_weights = text_model.weights.dense_weights(rows)[:, None]
        by_term = [contributions * dense_weights for contributions in by_term]
        by_term.extend(text_model.contributions(rows, 1).sum(axis=1))
    return by_term
