"""A scorecard as text for the terminal.

With two classes it shows the log odds of the positive one, which is twice that class's own score.
"""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.layout import Bold
from nearbayes.core.messages.wording import join_sentences
from nearbayes.models.description import (
    NAME_WIDTH,
)
from nearbayes.models.explanation.additive import signed
from nearbayes.models.scorecard.effects import Band, Figure, Interaction, MainEffect, by_variability
from nearbayes.models.scorecard.terms import NamedTerms

_MAX_PRINTED_CLASSES = 12
_MAX_PRINTED_INTERACTIONS = 3
_HALF_BAR_WIDTH = 10
_CELL_WIDTH = 29  # enough for a range of two dates


class ScorecardText:
    def __init__(self, terms: NamedTerms) -> None:
        self._terms = terms

    def choice_lines(self, width: int) -> list[str]:
        sentences = []
        if self._terms.model.fitted_rows < self._terms.context.summary.n_rows:
            sentences.append(
                say("Fitted to a sample of {count:,} rows.", count=self._terms.model.fitted_rows)
            )
        if self._terms.model.card.curves:
            sentences += self._legend()
        paragraphs = [join_sentences(sentences)] if sentences else []
        return layout.wrap_each([*paragraphs, *self.constraint_sentences()], width)

    def guarantees(self) -> list[str]:
        monotone = self._terms.model.settings.monotone or {}
        return [self._constraint_sentence(name, direction) for name, direction in monotone.items()]

    def constraint_sentences(self) -> list[str]:
        sentences = self.guarantees()
        options = [
            _monotone_option(name, direction)
            for name, direction in self._terms.suggested_directions.items()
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
        positive = self._terms.model.constraints.positive
        if positive is None:
            answer = say("the prediction")
        else:
            answer = say("the probability of {label}", label=self._terms.context.classes[positive])
        if direction > 0:
            return say(
                "Constraint: as {name} rises, {answer} never falls.", name=name, answer=answer
            )
        return say("Constraint: as {name} rises, {answer} never rises.", name=name, answer=answer)

    def column_paragraphs(self, width: int) -> Iterator[list[str]]:
        strong = self._terms.strong_effects
        for effect in strong:
            yield self._main_effect_lines(effect, width)
        weak = [effect.column.name for effect in self._terms.ranked_effects[len(strong) :]]
        if weak:
            sentence = say("Almost no effect on their own: {names}.", names=say(", ").join(weak))
            yield layout.wrap(sentence, width)
        if self._terms.interactions:
            rows = [
                [" × ".join(interaction.names), self._unsigned(interaction.strength)]
                for interaction in self._terms.interactions
            ]
            yield layout.table([say("strongest interactions"), say("strength")], rows, "<>")
        for interaction in self._terms.interactions[:_MAX_PRINTED_INTERACTIONS]:
            yield self._interaction_lines(interaction, width)

    def _legend(self) -> list[str]:
        card = self._terms.model.card
        if card.interactions:
            size = say(
                "The scorecard has a curve for each column, and {count:,} tables for interactions "
                "of two or three columns.",
                count=len(card.interactions),
            )
        else:
            size = say("The scorecard has a curve for each column, and no interactions.")
        if self._terms.is_regression:
            unit = say(
                "Contributions are in the target's units, and are added to a base value of {base}.",
                base=layout.amount(float(card.baseline[0])),
            )
        elif self._terms.figure:
            unit = say(
                "Contributions are to the log odds of {label}: +0.7 doubles its odds.",
                label=self._terms.figure.label,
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
        if self._terms.figure:
            table = self._figure_table(effect, self._terms.figure)
        else:
            table = self._class_table(effect.bands, width)
        remarks = layout.wrap_each(self._shape_remarks(effect), width)
        return [Bold(layout.printable(title)), *map(str, table), *remarks]

    def _figure_table(self, effect: MainEffect, figure: Figure) -> list[str]:
        """A band that merges bins also shows their extremes, since its mean may hide a reversal."""
        header = [
            "",
            say("rows"),
            say("contribution") if self._terms.is_regression else say("log odds"),
        ]
        if effect.is_merged:
            header += [say("lowest"), say("highest")]
        points = self._terms.context.rule.points if self._terms.context.rule else None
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
        if self._terms.figure is None:
            return [say("The bands average a curve of {count:,} steps.", count=len(effect.steps))]
        steps = self._terms.figure.of(effect.steps)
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
        labels = [layout.clip(self._terms.context.classes[code], NAME_WIDTH) for code in shown]
        rows = [[*_band_cells(band), *map(signed, band.mean[shown])] for band in bands]
        return list(layout.wide_table(["", say("rows"), *labels], rows, width))

    def _interaction_lines(self, interaction: Interaction, width: int) -> list[str]:
        names, _, (*row_bands, column_bands), means = interaction
        if self._terms.figure:
            label = self._terms.figure.label
            contributions = self._terms.figure.of(means)
        else:  # Among many classes, the one that it moves most.
            code = by_variability(means)[0]
            label = self._terms.context.classes[code]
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
        if self._terms.is_regression:
            return layout.amount(figure, self._terms.model.card.unit, signed=True)
        return signed(figure)

    def _unsigned(self, figure: float) -> str:
        return self._signed(figure).removeprefix("+")

    @cached_property
    def _largest_band(self) -> float:
        """The figure that fills a bar."""
        assert self._terms.figure
        means = [band.mean for effect in self._terms.strong_effects for band in effect.bands]
        return float(np.abs(self._terms.figure.of(np.array(means))).max()) or 1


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
