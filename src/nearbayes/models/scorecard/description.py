"""What `show` and the report say of a scorecard: its main effects and strongest interactions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.models.description import (
    Description,
    Facts,
    TermPlots,
)
from nearbayes.models.scorecard.facts import TermFacts
from nearbayes.models.scorecard.plots import main_effect_plot
from nearbayes.models.scorecard.terms import NamedTerms
from nearbayes.models.scorecard.text import ScorecardText

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel

_MAX_PLOTTED_CLASSES = 6


@dataclass(frozen=True)
class ScorecardDescription(Description):
    model: "ScorecardModel"
    has_prior = True

    def priors(self) -> np.ndarray:
        return np.exp(self.model.card.baseline)

    def choices(self) -> Facts:
        card = self.model.card
        facts: Facts = {"fitted_rows": self.model.fitted_rows, "tables": len(card.tables)}
        if self._terms.is_regression:
            facts["base_value"] = float(card.baseline[0])
        return facts | {"suggested_monotone": self._terms.suggested_directions}

    def to_dict(self) -> Facts:
        interactions = list(map(self._facts.interaction, self._terms.interactions))
        return super().to_dict() | {"interactions": interactions}

    def column_facts(self) -> list[Facts]:
        facts = super().column_facts()
        for effect in self._terms.main_effects:
            facts[effect.position] = facts[effect.position] | self._facts.main_effect(effect)
        return facts

    def text_facts(self, position: int) -> Facts:
        return self.model.text_model.facts(position) if self.model.text_model else {}

    def choice_lines(self, width: int) -> list[str]:
        return self._text.choice_lines(width)

    def guarantees(self) -> list[str]:
        return self._text.guarantees()

    def constraint_sentences(self) -> list[str]:
        return self._text.constraint_sentences()

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        return self._text.column_paragraphs(width)

    def term_plots(self) -> TermPlots:
        figure = self._terms.figure
        commonest = np.argsort(-self.model.class_counts, kind="stable")[:_MAX_PLOTTED_CLASSES]
        codes = np.sort(commonest)

        def drawn(scores: np.ndarray) -> np.ndarray:
            return figure.of(scores)[..., None] if figure else scores[..., codes]

        classes = self.context.classes
        return TermPlots(
            [figure.label] if figure else [classes[code] for code in codes],
            [main_effect_plot(effect, drawn) for effect in self._terms.strong_effects],
            [interaction.names for interaction in self._terms.interactions],
        )

    @cached_property
    def _terms(self) -> NamedTerms:
        return NamedTerms(self.model, self.context)

    @cached_property
    def _facts(self) -> TermFacts:
        return TermFacts(self._terms)

    @cached_property
    def _text(self) -> ScorecardText:
        return ScorecardText(self._terms)
