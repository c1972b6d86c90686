"""What `show` and the report say of a scorecard: its main effects and strongest interactions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.layout import Bold
from nearbayes.models.description import (
    NAME_WIDTH,
    Description,
    Facts,
    InteractionPlot,
    MainEffectPlot,
    TermPlots,
    value_formatter,
)
from nearbayes.models.explanation.additive import signed
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, LookupTable
from nearbayes.models.scorecard.summary import (
    MIN_STRENGTH,
    band_names,
    level_names,
    merge_into_bands,
    strength,
)

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel

_MAX_NUMBER_BANDS = 8
_MAX_LEVEL_BANDS = 12
_MAX_PRINTED_CLASSES = 12
_MAX_PLOTTED_CLASSES = 6
_MAX_PRINTED_INTERACTIONS = 3
_TRIMMED_TAIL = 0.002  # A plot omits this share of the rows at each end, or outliers would fill it.
_HALF_BAR_WIDTH = 10
_CELL_WIDTH = 24  # enough for a range of two dates


@dataclass(frozen=True)
class ScorecardDescription(Description):
    """In the JSON, contributions ("evidence") are by class and add up to 0 over the classes.

    With two classes, text and plots show the log odds of the rarer one, which is twice its own.
    """

    model: "ScorecardModel"
    has_prior = True

    # As JSON

    def priors(self) -> np.ndarray:
        return np.exp(self.model.card.baseline)

    def choices(self) -> Facts:
        return {"fitted_rows": self.model.fitted_rows, "tables": len(self.model.card.tables)}

    def to_dict(self) -> Facts:
        return super().to_dict() | {"interactions": self._interactions()}

    def column_facts(self) -> list[Facts]:
        facts = super().column_facts()
        for position in range(self.model.card.n_columns):
            facts[position] = facts[position] | self._main_effect(position)
        return facts

    def text_facts(self, position: int) -> Facts:
        return self.model.text_model.facts(position) if self.model.text_model else {}

    def _main_effect(self, position: int) -> Facts:
        card = self.model.card
        column = self.context.schema.encoded_columns[position]
        values = card.curves[position].values / card.points_per_unit
        shares = card.bin_shares[position]
        facts: Facts = {"strength": strength(values, shares)}
        if column.kind == "category":
            facts["levels"] = tuple(level_names(card.mapper, column, position))
            bands = merge_into_bands(values, shares, is_ordered=False, max_bands=_MAX_LEVEL_BANDS)
        else:
            facts["edges"] = list(map(value_formatter(column), card.mapper.edges[position]))
            bands = merge_into_bands(values, shares, is_ordered=True, max_bands=_MAX_NUMBER_BANDS)
        facts["shares"] = shares[FIRST_VALUE_BIN:].tolist()
        facts["curve"] = self._by_class(values[FIRST_VALUE_BIN:])
        facts["blank"] = self._by_class(values[BLANK_BIN]) if shares[BLANK_BIN] else None
        facts["bands"] = [
            {
                "values": name,
                "share": float(shares[bands == band].sum()),
                "evidence": self._by_class(np.average(values, 0, shares * (bands == band))),
            }
            for band, name in enumerate(band_names(card, column, position, bands), 1)
        ]
        return facts

    def _interactions(self) -> list[Facts]:
        top = self.model.top_interactions
        return list(map(self._interaction, top.tables, top.strengths.tolist()))

    def _interaction(self, table: LookupTable, term_strength: float) -> Facts:
        columns = self.context.schema.encoded_columns
        without_band_0 = (slice(1, None),) * len(table.columns)
        means = table.values[without_band_0]
        return {
            "columns": [columns[position].name for position in table.columns],
            "strength": term_strength,
            "bands": [
                band_names(self.model.card, columns[position], position, bands)
                for position, bands in zip(table.columns, table.groups, strict=True)
            ],
            "evidence": self._by_class(np.where(np.isnan(means), np.array(None), means)),
        }

    def _by_class(self, values: np.ndarray) -> Facts:
        return dict(zip(self.context.classes, np.moveaxis(values, -1, 0).tolist(), strict=True))

    # As text

    def choice_lines(self, width: int) -> list[str]:
        sentences = []
        if self.model.fitted_rows < self.context.summary.n_rows:
            sentences.append(
                say("Fitted to a sample of {count:,} rows.", count=self.model.fitted_rows)
            )
        if self.model.card.curves:
            sentences += self._legend()
        return layout.wrap(" ".join(sentences), width) if sentences else []

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        ranked = sorted(columns, key=lambda column: -column["strength"])
        strong = [column for column in ranked if column["strength"] >= MIN_STRENGTH]
        yield from self._main_effect_paragraphs(strong, width)
        weak = [column["name"] for column in ranked[len(strong) :]]
        if weak:
            sentence = say("Almost no effect on their own: {names}.", names=", ".join(weak))
            yield layout.wrap(sentence, width)
        interactions = self._interactions()
        if interactions:
            rows = [
                [" × ".join(interaction["columns"]), f"{interaction['strength']:.2f}"]
                for interaction in interactions
            ]
            yield layout.table([say("strongest interactions"), say("strength")], rows, "<>")
        for interaction in interactions[:_MAX_PRINTED_INTERACTIONS]:
            yield self._interaction_lines(interaction, width)

    def _legend(self) -> list[str]:
        size = say(
            "The scorecard has a curve for each column, and {count:,} tables for interactions of "
            "two or three columns.",
            count=len(self.model.card.interactions),
        )
        if self._is_binary:
            unit = say(
                "Contributions are to the log odds of {label}: +0.7 doubles its odds.",
                label=self._rarer_class,
            )
        else:
            unit = say(
                "Contributions are in log odds: if one class gets 0.7 more than another, its odds "
                "against that class double."
            )
        return [size, unit, say("Strength is the standard deviation of a contribution.")]

    def _main_effect_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        bands = [band for column in columns for band in column["bands"]]
        for column in columns:
            title = say(
                "{name}: strength {strength:.2f}", name=column["name"], strength=column["strength"]
            )
            if self._is_binary:
                largest = max(abs(self._log_odds(band)) for band in bands)
                table = self._log_odds_table(column["bands"], largest)
            else:
                table = self._class_table(column["bands"], width)
            yield [Bold(layout.printable(title)), *map(str, table)]

    def _log_odds_table(self, bands: list[Facts], largest: float) -> list[str]:
        rows = []
        for band in bands:
            log_odds = self._log_odds(band)
            rows.append([*_band_cells(band), signed(log_odds), _bar(log_odds / largest)])
        return layout.table(["", say("rows"), say("log odds"), ""], rows, "<>><")

    def _class_table(self, bands: list[Facts], width: int) -> list[str]:
        classes = self.context.classes
        by_class = {label: [band["evidence"][label] for band in bands] for label in classes}
        most_variable = _by_variability(by_class)[:_MAX_PRINTED_CLASSES]
        shown = [label for label in classes if label in most_variable]
        header = ["", say("rows"), *(layout.clip(label, NAME_WIDTH) for label in shown)]
        rows = [
            [*_band_cells(band), *(signed(band["evidence"][label]) for label in shown)]
            for band in bands
        ]
        return list(layout.wide_table(header, rows, width))

    def _interaction_lines(self, interaction: Facts, width: int) -> list[str]:
        plot = self._interaction_plot(interaction)
        *row_bands, column_bands = plot.bands
        title = say(
            "{names}: the interaction's contribution to {label}, with {across} across the top",
            names=" × ".join(plot.names),
            label=plot.label,
            across=plot.names[-1],
        )
        header = _clipped([*plot.names[:-1], *column_bands])
        grid = plot.contributions.reshape(-1, len(column_bands))
        rows = [
            _clipped([*bands, *map(signed, values)])
            for bands, values in zip(product(*row_bands), grid, strict=True)
        ]
        return [
            *map(Bold, layout.wrap(title, width)),
            *map(str, layout.wide_table(header, rows, width)),
        ]

    # As plots

    def term_plots(self) -> TermPlots:
        if self._is_binary:
            labels = [self._rarer_class]
        else:
            commonest = np.argsort(-self.model.class_counts, kind="stable")[:_MAX_PLOTTED_CLASSES]
            labels = [self.context.classes[code] for code in np.sort(commonest)]
        effects = list(map(self._main_effect, range(self.model.card.n_columns)))
        ranked = sorted(enumerate(effects), key=lambda numbered: -numbered[1]["strength"])
        curves = [
            self._main_effect_plot(position, effect, labels)
            for position, effect in ranked
            if effect["strength"] >= MIN_STRENGTH
        ]
        return TermPlots(labels, curves, list(map(self._interaction_plot, self._interactions())))

    def _main_effect_plot(self, position: int, effect: Facts, labels: list[str]) -> MainEffectPlot:
        column = self.context.schema.encoded_columns[position]
        scale = 2 if len(labels) == 1 else 1
        if len(effect.get("edges", ())) < _MAX_NUMBER_BANDS:
            bands = effect["bands"]
            names = [band["values"] for band in bands]
            values = np.array([[band["evidence"][label] for label in labels] for band in bands])
            return MainEffectPlot(column.name, False, None, names, scale * values)
        inner = self.model.card.mapper.edges[position]
        # The two unbounded ranges are drawn as wide as their neighbours.
        edges = np.r_[inner[0] + (inner[0] - inner[1]), inner, inner[-1] + (inner[-1] - inner[-2])]
        cumulative = np.cumsum(effect["shares"])
        quantiles = np.array([_TRIMMED_TAIL, 1 - _TRIMMED_TAIL])
        first, last = cumulative.searchsorted(cumulative[-1] * quantiles)
        values = np.transpose([effect["curve"][label][first : last + 1] for label in labels])
        is_date = column.kind == "date"
        return MainEffectPlot(column.name, is_date, edges[first : last + 2], [], scale * values)

    def _interaction_plot(self, interaction: Facts) -> InteractionPlot:
        """For one class: the rarer of two, or else the one that it moves most."""
        by_class = interaction["evidence"]
        label = self._rarer_class if self._is_binary else _by_variability(by_class)[0]
        scale = 2 if self._is_binary else 1
        values = scale * np.array(by_class[label], float)
        return InteractionPlot(interaction["columns"], interaction["bands"], label, values)

    @property
    def _is_binary(self) -> bool:
        return len(self.context.classes) == 2

    @property
    def _rarer_class(self) -> str:
        counts = self.model.class_counts
        return self.context.classes[1 if counts[1] <= counts[0] else 0]

    def _log_odds(self, band: Facts) -> float:
        return 2 * band["evidence"][self._rarer_class]


def _by_variability(by_class: Facts) -> list[str]:
    return sorted(by_class, key=lambda label: -np.nanstd(np.array(by_class[label], float)))


def _band_cells(band: Facts) -> list[str]:
    return [layout.clip(band["values"], NAME_WIDTH), layout.percent(band["share"])]


def _clipped(cells: list[str]) -> list[str]:
    return [layout.clip(cell, _CELL_WIDTH) for cell in cells]


def _bar(fraction: float) -> str:
    blocks = "■" * round(abs(fraction) * _HALF_BAR_WIDTH)
    left = blocks if fraction < 0 else ""
    right = blocks if fraction > 0 else ""
    return f"{left:>{_HALF_BAR_WIDTH}}│{right}"
