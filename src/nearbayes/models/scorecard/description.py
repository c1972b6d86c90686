"""What `show` and the report say of a scorecard: its main effects and strongest interactions."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.layout import Bold
from nearbayes.core.messages.wording import join_sentences
from nearbayes.models.decision import rarer_class
from nearbayes.models.description import (
    NAME_WIDTH,
    Description,
    Facts,
    TermPlots,
    value_formatter,
)
from nearbayes.models.explanation.additive import signed
from nearbayes.models.formula import FIRST_VALUE_BIN
from nearbayes.models.scorecard.effects import Band, Figure, Interaction, MainEffect, by_variability
from nearbayes.models.scorecard.plots import main_effect_plot
from nearbayes.models.scorecard.summary import level_names

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel

_MAX_PRINTED_CLASSES = 12
_MAX_PLOTTED_CLASSES = 6
_MAX_PRINTED_INTERACTIONS = 3
_HALF_BAR_WIDTH = 10
_CELL_WIDTH = 29  # enough for a range of two dates


@dataclass(frozen=True)
class ScorecardDescription(Description):
    """In the JSON, contributions ("evidence") are by class and add up to 0 over the classes.

    With two classes, text and plots show the log odds of the positive one, which is twice its own.
    """

    model: "ScorecardModel"
    has_prior = True

    # As JSON

    def priors(self) -> np.ndarray:
        return np.exp(self.model.card.baseline)

    def choices(self) -> Facts:
        card = self.model.card
        facts: Facts = {"fitted_rows": self.model.fitted_rows, "tables": len(card.tables)}
        if self._is_regression:
            facts["base_value"] = float(card.baseline[0])
        return facts | {"suggested_monotone": self._suggested_directions}

    def to_dict(self) -> Facts:
        interactions = list(map(self._interaction_facts, self._interactions))
        return super().to_dict() | {"interactions": interactions}

    def column_facts(self) -> list[Facts]:
        facts = super().column_facts()
        for effect in self._main_effects:
            facts[effect.position] = facts[effect.position] | self._main_effect_facts(effect)
        return facts

    def text_facts(self, position: int) -> Facts:
        return self.model.text_model.facts(position) if self.model.text_model else {}

    def _main_effect_facts(self, effect: MainEffect) -> Facts:
        mapper = self.model.card.mapper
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

    def _interaction_facts(self, interaction: Interaction) -> Facts:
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
        return "contribution" if self._is_regression else "evidence"

    def _by_class(self, scores: np.ndarray) -> Any:
        """From (..., outputs). A numeric target has no classes, and gets its one output."""
        by_output = np.moveaxis(scores, -1, 0).tolist()
        if self._is_regression:
            return by_output[0]
        return dict(zip(self.context.classes, by_output, strict=True))

    # As text

    def choice_lines(self, width: int) -> list[str]:
        sentences = []
        if self.model.fitted_rows < self.context.summary.n_rows:
            sentences.append(
                say("Fitted to a sample of {count:,} rows.", count=self.model.fitted_rows)
            )
        if self.model.card.curves:
            sentences += self._legend()
        paragraphs = [join_sentences(sentences)] if sentences else []
        return layout.wrap_each([*paragraphs, *self.constraint_sentences()], width)

    def guarantees(self) -> list[str]:
        monotone = self.model.settings.monotone or {}
        return [self._constraint_sentence(name, direction) for name, direction in monotone.items()]

    def constraint_sentences(self) -> list[str]:
        sentences = self.guarantees()
        options = [
            _monotone_option(name, direction)
            for name, direction in self._suggested_directions.items()
        ]
        if options:
            sentence = say(
                "These columns have a clear trend, but nothing holds the model to it in every row. "
                "To do that, fit with: {options}",
                options=" ".join(options),
            )
            sentences.append(sentence)
        return sentences

    def _constraint_sentence(self, name: str, direction: int) -> str:
        positive = self.model.constraints.positive
        if positive is None:
            answer = say("the prediction")
        else:
            answer = say("the probability of {label}", label=self.context.classes[positive])
        if direction > 0:
            return say(
                "Constraint: as {name} rises, {answer} never falls.", name=name, answer=answer
            )
        return say("Constraint: as {name} rises, {answer} never rises.", name=name, answer=answer)

    @cached_property
    def _suggested_directions(self) -> dict[str, int]:
        """By column name, from the strongest: 1 for up, and -1 for down."""
        if self._figure is None:
            return {}
        trends = self.model.clear_trends(None if self._is_regression else self._positive)
        return {
            effect.column.name: int(trends[effect.position])
            for effect in self._ranked_effects
            if effect.position in trends
        }

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        strong = self._strong_effects
        for effect in strong:
            yield self._main_effect_lines(effect, width)
        weak = [effect.column.name for effect in self._ranked_effects[len(strong) :]]
        if weak:
            sentence = say("Almost no effect on their own: {names}.", names=say(", ").join(weak))
            yield layout.wrap(sentence, width)
        if self._interactions:
            rows = [
                [" × ".join(interaction.names), self._unsigned(interaction.strength)]
                for interaction in self._interactions
            ]
            yield layout.table([say("strongest interactions"), say("strength")], rows, "<>")
        for interaction in self._interactions[:_MAX_PRINTED_INTERACTIONS]:
            yield self._interaction_lines(interaction, width)

    def _legend(self) -> list[str]:
        card = self.model.card
        if card.interactions:
            size = say(
                "The scorecard has a curve for each column, and {count:,} tables for interactions "
                "of two or three columns.",
                count=len(card.interactions),
            )
        else:
            size = say("The scorecard has a curve for each column, and no interactions.")
        if self._is_regression:
            unit = say(
                "Contributions are in the target's units, and are added to a base value of {base}.",
                base=layout.amount(float(card.baseline[0])),
            )
        elif self._figure:
            unit = say(
                "Contributions are to the log odds of {label}: +0.7 doubles its odds.",
                label=self._figure.label,
            )
        else:
            unit = say(
                "Contributions are in log odds: if one class gets 0.7 more than another, its odds "
                "against that class double."
            )
        return [size, unit, say("Strength is the standard deviation of a contribution.")]

    def _main_effect_lines(self, effect: MainEffect, width: int) -> list[str]:
        title = say(
            "{name}: strength {strength}",
            name=effect.column.name,
            strength=self._unsigned(effect.strength),
        )
        if self._figure:
            table = self._figure_table(effect, self._figure)
        else:
            table = self._class_table(effect.bands, width)
        remarks = layout.wrap_each(self._shape_remarks(effect), width)
        return [Bold(layout.printable(title)), *map(str, table), *remarks]

    def _figure_table(self, effect: MainEffect, figure: Figure) -> list[str]:
        """A band that merges bins also shows their extremes, since its mean may hide a reversal."""
        header = ["", say("rows"), say("contribution") if self._is_regression else say("log odds")]
        if effect.is_merged:
            header += [say("lowest"), say("highest")]
        points = self.context.rule.points if self.context.rule else None
        if points:
            header.append(say("points"))
        rows = []
        for band in effect.bands:
            mean = float(figure.of(band.mean))
            by_bin = figure.of(band.values)
            figures = [mean, by_bin.min(), by_bin.max()] if effect.is_merged else [mean]
            if points:
                figures.append(-points.factor * mean)
            bar = _bar(mean / self._largest_band)
            rows.append([*_band_cells(band), *map(self._signed, figures), bar])
        return layout.table([*header, ""], rows, "<".ljust(len(header), ">") + "<")

    def _shape_remarks(self, effect: MainEffect) -> list[str]:
        if not (effect.is_ordered and effect.is_merged):
            return []
        if self._figure is None:
            return [say("The bands average a curve of {count:,} steps.", count=len(effect.steps))]
        steps = self._figure.of(effect.steps)
        n_up = np.count_nonzero(steps > 0)
        n_down = np.count_nonzero(steps < 0)
        if n_up and n_down:
            sentence = say(
                "The bands average a curve that is not monotone: it has {up:,} steps up and "
                "{down:,} down.",
                up=n_up,
                down=n_down,
            )
        elif n_up:
            sentence = say("The bands average a curve of {count:,} steps, all up.", count=n_up)
        else:
            sentence = say("The bands average a curve of {count:,} steps, all down.", count=n_down)
        return [sentence]

    def _class_table(self, bands: list[Band], width: int) -> list[str]:
        means = np.array([band.mean for band in bands])
        shown = np.sort(by_variability(means)[:_MAX_PRINTED_CLASSES])
        labels = [layout.clip(self.context.classes[code], NAME_WIDTH) for code in shown]
        rows = [[*_band_cells(band), *map(signed, band.mean[shown])] for band in bands]
        return list(layout.wide_table(["", say("rows"), *labels], rows, width))

    def _interaction_lines(self, interaction: Interaction, width: int) -> list[str]:
        names, _, (*row_bands, column_bands), means = interaction
        if self._figure:
            label = self._figure.label
            contributions = self._figure.of(means)
        else:  # Among many classes, the one that it moves most.
            code = by_variability(means)[0]
            label = self.context.classes[code]
            contributions = means[..., code]
        title = say(
            "{names}: the interaction's contribution to {label}, with {across} across the top",
            names=" × ".join(names),
            label=label,
            across=names[-1],
        )
        header = _clipped([*names[:-1], *column_bands])
        grid = contributions.reshape(-1, len(column_bands))
        rows = [
            _clipped([*bands, *map(self._signed, values)])
            for bands, values in zip(product(*row_bands), grid, strict=True)
        ]
        return [
            *map(Bold, layout.wrap(title, width)),
            *map(str, layout.wide_table(header, rows, width)),
        ]

    def _signed(self, figure: float) -> str:
        if self._is_regression:
            return layout.amount(figure, self.model.card.unit, signed=True)
        return signed(figure)

    def _unsigned(self, figure: float) -> str:
        return self._signed(figure).removeprefix("+")

    # As plots

    def term_plots(self) -> TermPlots:
        figure = self._figure
        commonest = np.argsort(-self.model.class_counts, kind="stable")[:_MAX_PLOTTED_CLASSES]
        codes = np.sort(commonest)

        def drawn(scores: np.ndarray) -> np.ndarray:
            return figure.of(scores)[..., None] if figure else scores[..., codes]

        classes = self.context.classes
        return TermPlots(
            [figure.label] if figure else [classes[code] for code in codes],
            [main_effect_plot(effect, drawn) for effect in self._strong_effects],
            [interaction.names for interaction in self._interactions],
        )

    # The terms

    @property
    def _is_regression(self) -> bool:
        return self.context.schema.is_regression

    @property
    def _figure(self) -> Figure | None:
        """None for one class, or more than two."""
        classes = self.context.classes
        if self._is_regression:
            return Figure(self.context.schema.target or say("the target"), np.ones(1))
        if len(classes) != 2:
            return None
        return Figure(classes[self._positive], np.where(np.arange(2) == self._positive, 1, -1))

    @property
    def _positive(self) -> int:
        rule = self.context.rule
        if rule and rule.positive is not None:
            return rule.positive
        return rarer_class(self.model.class_counts)

    @cached_property
    def _main_effects(self) -> list[MainEffect]:
        return [
            MainEffect(self.model.card, column, position, self.model.settings.max_bins)
            for position, column in enumerate(self.context.schema.dense_columns)
        ]

    @cached_property
    def _ranked_effects(self) -> list[MainEffect]:
        # Equal strengths stay in the order of the table.
        columns = self.context.schema.columns
        places = {column.name: place for place, column in enumerate(columns)}
        return sorted(
            self._main_effects, key=lambda effect: (-effect.strength, places[effect.column.name])
        )

    @property
    def _strong_effects(self) -> list[MainEffect]:
        return [effect for effect in self._ranked_effects if effect.is_strong]

    @cached_property
    def _largest_band(self) -> float:
        """The figure that fills a bar."""
        assert self._figure
        means = [band.mean for effect in self._strong_effects for band in effect.bands]
        return float(np.abs(self._figure.of(np.array(means))).max()) or 1

    @cached_property
    def _interactions(self) -> list[Interaction]:
        top = self.model.top_interactions
        max_bins = self.model.settings.max_bins
        return [
            Interaction.of(self.model.card, self.context.schema, table, strength, max_bins)
            for table, strength in zip(top.tables, top.strengths.tolist(), strict=True)
        ]


def _monotone_option(name: str, direction: int) -> str:
    """As it is typed in a shell."""
    value = f"{name}={'up' if direction > 0 else 'down'}"
    is_one_word = re.fullmatch(r"\w[\w.-]*", name)
    return f"--monotone {value if is_one_word else shlex.quote(value)}"


def _band_cells(band: Band) -> list[str]:
    return [layout.clip(band.name, NAME_WIDTH), layout.percent(band.share)]


def _clipped(cells: list[str]) -> list[str]:
    return [layout.clip(cell, _CELL_WIDTH) for cell in cells]


def _bar(fraction: float) -> str:
    blocks = "■" * round(abs(fraction) * _HALF_BAR_WIDTH)
    left = blocks if fraction < 0 else ""
    right = blocks if fraction > 0 else ""
    return f"{left:>{_HALF_BAR_WIDTH}}│{right}"
