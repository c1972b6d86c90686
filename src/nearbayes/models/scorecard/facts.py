"""A scorecard's terms as JSON. Contributions ("evidence") add up to 0 over the classes."""

from typing import Any

import numpy as np

from nearbayes.models.description import (
    Facts,
    value_formatter,
)
from nearbayes.models.formula import FIRST_VALUE_BIN
from nearbayes.models.scorecard.effects import Interaction, MainEffect
from nearbayes.models.scorecard.summary import level_names
from nearbayes.models.scorecard.terms import NamedTerms


class TermFacts:
    def __init__(self, terms: NamedTerms) -> None:
        self._terms = terms

    def main_effect(self, effect: MainEffect) -> Facts:
        mapper = self._terms.model.card.mapper
        facts: Facts = {"strength": effect.strength}
        if effect.is_ordered:
            as_value = value_formatter(effect.column)
            facts["edges"] = list(map(as_value, mapper.edges[effect.position]))
        else:
            facts["levels"] = tuple(level_names(mapper, effect.column, effect.position))
        facts["shares"] = effect.shares[FIRST_VALUE_BIN:].tolist()
        facts["curve"] = self._by_class(effect.values[FIRST_VALUE_BIN:])
        facts["blank"] = None if effect.blank is None else self._by_class(effect.blank)
        facts["bands"] = [
            {"values": band.name, "share": band.share, self._json_key: self._by_class(band.mean)}
            for band in effect.bands
        ]
        return facts

    def interaction(self, interaction: Interaction) -> Facts:
        names, strength, bands, means = interaction
        means = np.where(np.isnan(means), np.array(None), means)
        return {
            "columns": names,
            "strength": strength,
            "bands": bands,
            self._json_key: self._by_class(means),
        }

    @property
    def _json_key(self) -> str:
        return "contribution" if self._terms.is_regression else "evidence"

    def _by_class(self, scores: np.ndarray) -> Any:
        """From (..., outputs). A numeric target has no classes, and gets its one output."""
        by_output = np.moveaxis(scores, -1, 0).tolist()
        if self._terms.is_regression:
            return by_output[0]
        return dict(zip(self._terms.context.classes, by_output, strict=True))
