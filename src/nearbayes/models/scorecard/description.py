"""The scorecard describes itself by each column's curve and its strongest interactions."""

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
from nearbayes.models.scorecard.bands import band_names, banded, level_names
from nearbayes.models.scorecard.highlights import WEAKEST, strength

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel

_NUMBER_BANDS, _LEVEL_BANDS = 8, 12
_MOST_CLASSES, _DRAWN_CLASSES, _SKETCHES = 12, 6, 3
_TAIL = 0.002  # A chart leaves out this share of the rows at each end, or outliers would fill it.
_HALF_BAR = 10


@dataclass(frozen=True)
class ScorecardDescription(Description):
    """Evidence is by class and adds to 0 over the classes, as in an explanation."""

    model: "ScorecardModel"
    has_prior = True

    def priors(self) -> np.ndarray:
        return np.exp(self.model.card.log_prior)

    def choices(self) -> Facts:
        card = self.model.card
        return {"fitted_rows": self.model.fitted_rows, "tables": len(card.tables)}

    def to_dict(self) -> Facts:
        return super().to_dict() | {"interactions": self._interactions()}

    def column_facts(self) -> list[Facts]:
        facts, n_plain = super().column_facts(), len(self.model.card.fading)
        return [*(facts[at] | self._curve(at) for at in range(n_plain)), *facts[n_plain:]]

    def text_facts(self, at: int) -> Facts:
        return self.model.reading.facts(at) if self.model.reading else {}

    def choice_lines(self, width: int) -> list[str]:
        card, classes = self.model.card, self.subject.classes
        sentences = [
            say(
                "A curve for each column, and {count:,} tables over two or three columns.",
                count=len(card.tables) - len(card.fading),
            ),
            say("Evidence is for {label}: each +0.7 doubles its odds.", label=self._rarer)
            if len(classes) == 2
            else say("Each 0.7 of evidence by which one class leads another doubles its odds."),
            say("Strength is how far the evidence typically strays from its average."),
        ] * bool(card.tables)
        if self.model.fitted_rows < self.subject.domain.statistics.rows:
            sample = say("Fitted to a sample of {count:,} rows.", count=self.model.fitted_rows)
            sentences.insert(0, sample)
        return layout.wrap(" ".join(sentences), width) if sentences else []

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        ranked = sorted(columns, key=lambda column: -column["strength"])
        strong = [column for column in ranked if column["strength"] >= WEAKEST]
        leads = (abs(self._lead(band["evidence"])) for column in strong for band in column["bands"])
        longest = max(leads, default=1) if len(self.subject.classes) == 2 else 1
        yield from (self._curve_lines(column, longest, width) for column in strong)
        if weak := [column["name"] for column in ranked[len(strong) :]]:
            yield layout.wrap(say("Next to nothing alone: {names}.", names=", ".join(weak)), width)
        if found := self._interactions():
            rows = [[" × ".join(own["columns"]), f"{own['strength']:.2f}"] for own in found]
            yield layout.table([say("strongest interactions"), say("strength")], rows, "<>")
        yield from (self._interaction_lines(own, width) for own in found[:_SKETCHES])

    def drawings(self) -> TermPlots:
        classes, facts = self.subject.classes, self.column_facts()
        shown = np.sort(np.argsort(-self.model.class_counts, kind="stable")[:_DRAWN_CLASSES])
        labels = [self._rarer] if len(classes) == 2 else [classes[code] for code in shown]
        ranked = sorted(range(len(self.model.card.fading)), key=lambda at: -facts[at]["strength"])
        curves = [
            self._chart(at, facts[at], labels) for at in ranked if facts[at]["strength"] >= WEAKEST
        ]
        interactions = [
            InteractionPlot(own["columns"], own["bands"], *self._drawn(own))
            for own in self._interactions()
        ]
        return TermPlots(labels, curves, interactions)

    def _chart(self, at: int, facts: Facts, labels: list[str]) -> MainEffectPlot:
        column, bands = self.subject.schema.encoded_columns[at], facts["bands"]
        scale, below = 2 if len(labels) == 1 else 1, np.cumsum(facts["shares"])
        if len(facts.get("edges", ())) < _NUMBER_BANDS:
            evidence = np.array([[band["evidence"][label] for label in labels] for band in bands])
            return MainEffectPlot(
                column.name, False, None, [band["values"] for band in bands], scale * evidence
            )
        cuts = self.model.card.bins.cuts[at]
        first, last = below.searchsorted(below[-1] * np.array([_TAIL, 1 - _TAIL]))
        low, high = cuts[[0, -1]] + (cuts[[0, -1]] - cuts[[1, -2]])
        edges = np.r_[low, cuts, high][first : last + 2]
        evidence = np.transpose([facts["curve"][label][first : last + 1] for label in labels])
        return MainEffectPlot(column.name, column.kind == "date", edges, [], scale * evidence)

    def _interactions(self) -> list[Facts]:
        highlights = self.model.highlights
        return list(map(self._interaction, highlights.sketches, highlights.strengths.tolist()))

    def _curve(self, at: int) -> Facts:
        card, column = self.model.card, self.subject.schema.encoded_columns[at]
        values, shares = card.tables[at].values / card.points, card.bin_shares[at]
        ordered = column.kind != "category"
        bands = banded(values, shares, ordered, _NUMBER_BANDS if ordered else _LEVEL_BANDS)
        means = [
            {
                "values": name,
                "share": float(shares[bands == band].sum()),
                "evidence": self._by_class(np.average(values, 0, shares * (bands == band))),
            }
            for band, name in enumerate(band_names(column, at, card.bins, bands, shares), 1)
        ]
        return {
            "strength": strength(values, shares),
            **(
                {"edges": list(map(value_formatter(column), card.bins.cuts[at]))}
                if ordered
                else {"levels": tuple(level_names(column, at, card.bins))}
            ),
            "shares": shares[FIRST_VALUE_BIN:].tolist(),
            "curve": self._by_class(values[FIRST_VALUE_BIN:]),
            "blank": self._by_class(values[BLANK_BIN]) if shares[BLANK_BIN] else None,
            "bands": means,
        }

    def _interaction(self, sketch: LookupTable, size: float) -> Facts:
        card, columns = self.model.card, self.subject.schema.encoded_columns
        means = sketch.values[(slice(1, None),) * len(sketch.columns)]
        return {
            "columns": [columns[at].name for at in sketch.columns],
            "strength": size,
            "bands": [
                band_names(columns[at], at, card.bins, bands, card.bin_shares[at])
                for at, bands in zip(sketch.columns, sketch.groups, strict=True)
            ],
            "evidence": self._by_class(np.where(np.isnan(means), np.array(None), means)),
        }

    def _by_class(self, values: np.ndarray) -> Facts:
        return dict(zip(self.subject.classes, np.moveaxis(values, -1, 0).tolist(), strict=True))

    @property
    def _rarer(self) -> str:
        return self.subject.classes[int(self.model.class_counts[1] <= self.model.class_counts[0])]

    def _lead(self, evidence: Facts) -> float:
        """Of the rarer of two classes."""
        return 2 * evidence[self._rarer]

    def _curve_lines(self, column: Facts, longest: float, width: int) -> list[str]:
        title = say("{name}: strength {size:.2f}", name=column["name"], size=column["strength"])
        bands = column["bands"]
        rows = [[layout.clip(b["values"], NAME_WIDTH), layout.percent(b["share"])] for b in bands]
        if len(self.subject.classes) == 2:
            for row, lead in zip(rows, (self._lead(b["evidence"]) for b in bands), strict=True):
                row += [signed(lead), _bar(lead / longest)]
            table = layout.table(["", say("rows"), say("evidence"), ""], rows, "<>><")
        else:
            shown = _most_moved({c: [b["evidence"][c] for b in bands] for c in column["curve"]})
            shown = [label for label in column["curve"] if label in shown[:_MOST_CLASSES]]
            for row, band in zip(rows, bands, strict=True):
                row += [signed(band["evidence"][label]) for label in shown]
            header = ["", say("rows"), *(layout.clip(label, NAME_WIDTH) for label in shown)]
            table = list(layout.wide_table(header, rows, width))
        return [Bold(layout.printable(title)), *map(str, table)]

    def _interaction_lines(self, interaction: Facts, width: int) -> list[str]:
        label, grid = self._drawn(interaction)
        (*down, across), names = interaction["bands"], interaction["columns"]
        title = say(
            "{names}: what they add together for {label}, with {across} across",
            names=" × ".join(names),
            label=label,
            across=names[-1],
        )
        rows = [
            [*bands, *map(signed, line)]
            for bands, line in zip(product(*down), grid.reshape(-1, len(across)), strict=True)
        ]
        header, *rows = (
            [layout.clip(c, 20) for c in row] for row in ([*names[:-1], *across], *rows)
        )
        return [
            *map(Bold, layout.wrap(title, width)),
            *map(str, layout.wide_table(header, rows, width)),
        ]

    def _drawn(self, interaction: Facts) -> tuple[str, np.ndarray]:
        """The one class to draw an interaction for, and its log odds. NaN where no row is."""
        evidence = interaction["evidence"]
        if len(evidence) == 2:
            return self._rarer, 2 * np.array(evidence[self._rarer], float)
        label = _most_moved(evidence)[0]
        return label, np.array(evidence[label], float)


def _most_moved(evidence: Facts) -> list[str]:
    return sorted(evidence, key=lambda label: -np.nanstd(np.array(evidence[label], float)))


def _bar(share: float) -> str:
    bar = "■" * round(abs(share) * _HALF_BAR)
    return f"{bar if share < 0 else '':>{_HALF_BAR}}│{bar if share > 0 else ''}"
