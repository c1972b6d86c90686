"""The ensemble's prediction, by column and by member, with the most similar training rows."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, amount
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.models.decision import decide
from nearbayes.models.explanation.additive import AdditiveExplanation, Contribution
from nearbayes.models.explanation.base import BRIEF_ROWS
from nearbayes.models.explanation.neighbors import (
    MAX_ROWS,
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

    by_column: np.ndarray  # (rows, columns, outputs)
    of_neighbors: np.ndarray  # (rows, outputs), of the votes. For a number it is 0.
    by_member: np.ndarray  # (rows, members, outputs), with the weights applied
    weights: np.ndarray  # (rows, members)
    similar_rows: list[list[Neighbor]]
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

    def brief_page(self) -> Page:
        return super().brief_page() + self._neighbor_tables(BRIEF_ROWS)

    def _other_contributions(self) -> list[Contribution]:
        if self._instance.is_regression:
            return []
        return [Contribution(say("(similar rows)"), "", self._of_neighbors)]

    def _token_contributions(self, bag_index: int) -> TokenContributions:
        assert self._model.text_model
        return self._model.text_model.token_contributions(self._instance.row, bag_index)

    def _parts(self) -> dict[str, Any]:
        instance = self._instance
        examples = self._model.examples
        members = zip(self._titles, self._weights.tolist(), self._by_member, strict=True)
        key = self._contribution_key
        parts = super()._parts()
        parts["members"] = [
            {"name": name, "weight": weight, key: instance.by_label(contributions)}
            for name, weight, contributions in members
        ]
        if not instance.is_regression:
            parts["neighbor_evidence"] = instance.by_label(self._of_neighbors)
        similar_rows = self._similar_rows or self._similar_texts
        parts["similar_rows"] = neighbor_records(instance, examples, similar_rows)
        if self._model.text_model:
            parts["similar_texts"] = neighbor_records(instance, examples, self._similar_texts)
        return parts

    def _reasons(self) -> Page:
        if self._instance.is_regression:
            heading = say("The same total, without the base value, by member of the blend:")
        else:
            heading = say("The same log odds, without the prior, by member of the blend:")
        members: Page = ["", heading, self._member_table()]
        return [*super()._reasons(), *members, *self._neighbor_tables(MAX_ROWS)]

    def _steps(self) -> Page:
        members = zip(self._titles.values(), self._by_member, strict=True)
        lines = [Contribution(title, "", contributions) for title, contributions in members]
        return self._sum_table([self._baseline_line, *lines])

    @property
    def _titles(self) -> dict[str, str]:
        return self._model.member_titles(self._instance.schema)

    def _neighbor_tables(self, max_rows: int) -> Page:
        instance = self._instance
        facts = self._model.column_facts
        importance = facts.get("importance", facts.get("distance_share", np.empty(0)))
        table = partial(
            neighbor_table, instance, self._model.examples, importance=importance, max_rows=max_rows
        )
        page: Page = []
        if self._similar_rows:
            if instance.is_regression:
                heading = say("The most similar of the training rows that kriging weighs:")
            else:
                heading = say("The most similar training rows:")
            page += ["", heading]
            page += table(self._similar_rows[:max_rows], with_texts=not self._similar_texts)
        if self._similar_texts:
            page += ["", similar_texts_heading(instance.schema)]
            page += table(self._similar_texts[:max_rows])
        return page

    def _member_table(self) -> TextTable:
        members = zip(self._titles.values(), self._weights.tolist(), self._by_member, strict=True)
        rows = []
        for title, weight, contributions in members:
            prediction = self._prediction(contributions / weight) if weight else NOTHING
            effect = self._signed(self._effect(contributions))
            rows.append([title, f"{weight:.2f}", effect, prediction])
        if self._instance.is_regression:
            header = [say("member"), say("weight"), say("contribution"), say("predicts")]
            return TextTable(header, rows, "<>>>")
        header = [say("member"), say("weight"), say("log odds"), say("predicts")]
        return TextTable(header, rows, "<>><")

    def _prediction(self, contributions: np.ndarray) -> str:
        """Of a member on its own."""
        responses = self._model.loss.link(self._baseline + contributions)
        if self._instance.is_regression:
            return amount(float(responses[0]), self._precision)
        return self._instance.name(int(decide(responses, self._instance.rule)))
