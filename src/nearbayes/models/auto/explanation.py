"""The ensemble's prediction, by column and by member, with the most similar training rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.models.decision import decide
from nearbayes.models.explanation.additive import AdditiveExplanation, Contribution, signed
from nearbayes.models.explanation.neighbors import (
    Neighbor,
    neighbor_records,
    neighbor_table,
    similar_texts_heading,
)
from nearbayes.models.explanation.words import TokenContributions

if TYPE_CHECKING:
    from nearbayes.models.auto.model import AutoModel


class ScoreBreakdown(NamedTuple):
    """The raw scores of some rows, split in two ways.

    scores - baseline = by_member.sum(axis=1) = by_column.sum(axis=1) + of_neighbors
    """

    by_column: np.ndarray  # (rows, columns, outputs), of the members that are additive
    of_neighbors: np.ndarray  # (rows, outputs), of the other members
    by_member: np.ndarray  # (rows, members, outputs), with the weights applied
    weights: np.ndarray  # (rows, members)
    similar_rows: list[list[Neighbor]]  # according to the neighbour member of most weight
    similar_texts: list[list[Neighbor]]


@dataclass(frozen=True, repr=False, eq=False)
class AutoExplanation(AdditiveExplanation):
    """After `_baseline`, its fields are one row of a `ScoreBreakdown`, and then the model."""

    _of_neighbors: np.ndarray
    _by_member: np.ndarray
    _weights: np.ndarray
    _similar_rows: list[Neighbor]
    _similar_texts: list[Neighbor]
    _model: "AutoModel"

    def _other_contributions(self) -> list[Contribution]:
        return [Contribution(say("(similar rows)"), "", self._of_neighbors)]

    def _token_contributions(self, bag_index: int) -> TokenContributions:
        assert self._model.text_model
        return self._model.text_model.token_contributions(self._instance.row, bag_index)

    def _parts(self) -> dict[str, Any]:
        instance = self._instance
        examples = self._model.examples
        members = zip(self._titles, self._weights.tolist(), self._by_member, strict=True)
        parts = super()._parts()
        parts["members"] = [
            {"name": name, "weight": weight, "evidence": instance.by_label(contributions)}
            for name, weight, contributions in members
        ]
        parts["neighbor_evidence"] = instance.by_label(self._of_neighbors)
        similar_rows = self._similar_rows or self._similar_texts
        parts["similar_rows"] = neighbor_records(instance, examples, similar_rows)
        if self._model.text_model:
            parts["similar_texts"] = neighbor_records(instance, examples, self._similar_texts)
        return parts

    def _reasons(self) -> Page:
        instance = self._instance
        examples = self._model.examples
        shares = self._model.column_facts.get("distance_share", np.empty(0))
        page = super()._reasons()
        page += ["", say("The same log odds, without the prior, by member of the blend:")]
        page.append(self._member_table())
        if self._similar_rows:
            page += ["", say("The most similar training rows:")]
            page += neighbor_table(
                instance, examples, self._similar_rows, shares, with_texts=not self._similar_texts
            )
        if self._similar_texts:
            page += ["", similar_texts_heading(instance.schema)]
            page += neighbor_table(instance, examples, self._similar_texts, shares)
        return page

    def _steps(self) -> Page:
        members = zip(self._titles.values(), self._by_member, strict=True)
        lines = [Contribution(title, "", contributions) for title, contributions in members]
        return self._sum_table([self._baseline_line, *lines])

    @property
    def _titles(self) -> dict[str, str]:
        return self._model.member_titles(self._instance.schema)

    def _member_table(self) -> TextTable:
        instance = self._instance
        focus, runner_up = instance.ranking(self._scores)[:2]
        members = zip(self._titles.values(), self._weights.tolist(), self._by_member, strict=True)
        rows = []
        for title, weight, contributions in members:
            prediction = NOTHING
            if weight:
                probabilities = self._model.loss.link(self._baseline + contributions / weight)
                prediction = instance.name(int(decide(probabilities, instance.rule)))
            log_odds = contributions[focus] - contributions[runner_up]
            rows.append([title, f"{weight:.2f}", signed(log_odds), prediction])
        header = [say("member"), say("weight"), say("log odds"), say("predicts")]
        return TextTable(header, rows, "<>><")
