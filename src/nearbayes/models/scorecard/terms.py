"""A scorecard's terms, named and ranked, for its JSON, its text and its plots."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import say
from nearbayes.models.decision import rarer_class
from nearbayes.models.description import (
    DescriptionContext,
)
from nearbayes.models.scorecard.effects import Figure, Interaction, MainEffect

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel


@dataclass(frozen=True)
class NamedTerms:
    model: "ScorecardModel"
    context: DescriptionContext

    @property
    def is_regression(self) -> bool:
        return self.context.schema.is_regression

    @property
    def figure(self) -> Figure | None:
        """None for one class, or more than two."""
        classes = self.context.classes
        if self.is_regression:
            return Figure(self.context.schema.target or say("the target"), np.ones(1))
        if len(classes) != 2:
            return None
        return Figure(classes[self.positive], np.where(np.arange(2) == self.positive, 1, -1))

    @property
    def positive(self) -> int:
        rule = self.context.rule
        if rule and rule.positive is not None:
            return rule.positive
        return rarer_class(self.model.class_counts)

    @cached_property
    def main_effects(self) -> list[MainEffect]:
        return [
            MainEffect(self.model.card, column, position, self.model.settings.max_bins)
            for position, column in enumerate(self.context.schema.dense_columns)
        ]

    @cached_property
    def ranked_effects(self) -> list[MainEffect]:
        # Equal strengths stay in the order of the table.
        columns = self.context.schema.columns
        places = {column.name: place for place, column in enumerate(columns)}
        return sorted(
            self.main_effects, key=lambda effect: (-effect.strength, places[effect.column.name])
        )

    @property
    def strong_effects(self) -> list[MainEffect]:
        return [effect for effect in self.ranked_effects if effect.is_strong]

    @cached_property
    def interactions(self) -> list[Interaction]:
        top = self.model.top_interactions
        max_bins = self.model.settings.max_bins
        return [
            Interaction.of(self.model.card, self.context.schema, table, strength, max_bins)
            for table, strength in zip(top.tables, top.strengths.tolist(), strict=True)
        ]

    @cached_property
    def suggested_directions(self) -> dict[str, int]:
        """By column name, from the strongest: 1 for up, and -1 for down."""
        if self.figure is None:
            return {}
        trends = self.model.clear_trends(None if self.is_regression else self.positive)
        return {
            effect.column.name: int(trends[effect.position])
            for effect in self.ranked_effects
            if effect.position in trends
        }
