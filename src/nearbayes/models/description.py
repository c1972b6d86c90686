"""What a model chose and learned, in the user's names and units. Each kind adds its own part."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.wording import column_kind, value_range
from nearbayes.data.decoding import date_text
from nearbayes.data.schema import BAG_KINDS, Column, Schema
from nearbayes.models.decision import DecisionRule
from nearbayes.models.protocol import Model
from nearbayes.monitor.bounds import TrainingBounds

NAME_WIDTH = 32

Facts = dict[str, Any]  # JSON


class DescriptionContext(NamedTuple):
    """What a model is about."""

    schema: Schema
    classes: list[str]
    domain: TrainingBounds
    rule: DecisionRule | None


class MainEffectPlot(NamedTuple):
    """One column's contribution in log odds: between `edges`, or else for each of the `bands`."""

    name: str
    is_date: bool
    edges: np.ndarray | None
    bands: list[str]  # names of levels, or of groups of them
    contributions: np.ndarray  # (ranges or bands, the classes drawn)

    @property
    def evidence(self) -> np.ndarray:  # TEMPORARY
        return self.contributions


class InteractionPlot(NamedTuple):
    names: list[str]
    bands: list[list[str]]  # for each column
    label: str  # the class drawn
    contributions: np.ndarray  # an axis for each column; NaN where there are no training rows

    @property
    def evidence(self) -> np.ndarray:  # TEMPORARY
        return self.contributions


class TermPlots(NamedTuple):
    """What an additive model gives the report to draw."""

    classes: list[str]  # those that the curves are drawn for
    curves: list[MainEffectPlot]  # strongest first
    interactions: list[InteractionPlot]


@dataclass(frozen=True)
class Description:
    model: Model
    context: DescriptionContext
    has_prior: ClassVar[bool] = False

    @property
    def subject(self) -> DescriptionContext:  # TEMPORARY
        return self.context

    def overview(self) -> Facts:
        """What was fitted, to what, and what it chose for itself."""
        schema, counts = self.context.schema, self.model.class_counts
        by_class = zip(self.context.classes, counts, self.priors(), strict=True)
        return {
            "model": self.model.settings.name,
            "target": schema.target,
            "rows": row_count(counts.sum()),
            "settings": asdict(self.model.settings),
            "classes": {name: {"rows": row_count(n), "prior": p} for name, n, p in by_class},
            "columns": [{"name": column.name, "kind": column.kind} for column in schema.columns],
            "left_out": {column.name: column.reason for column in schema.left_out},
            "rule": self._rule_facts(),
            **self.choices(),
        }

    def to_dict(self) -> Facts:
        """The overview, and what the model knows about each column."""
        names = (column.name for column in self.context.schema.encoded_columns)
        known, facts = dict(zip(names, self.column_facts(), strict=True)), self.overview()
        for name, words in self.telling_words().items():
            known[name] |= {"telling_words": words}
        return facts | {"columns": [column | known[column["name"]] for column in facts["columns"]]}

    def telling_words(self) -> dict[str, dict[str, list[str]]]:
        """By text column and class."""
        schema, classes, domain, _ = self.context
        return {
            column.name: dict(zip(classes, own.telling, strict=True))
            for column, own in zip(schema.bag_columns, domain.vocabularies, strict=True)
        }

    def headline(self) -> Iterator[str]:
        schema = self.context.schema
        yield say(
            "{model} model of {target} (rows: {rows:,}, columns: {columns:,}, "
            "classes: {classes:,}).",
            model=self.model.settings.name,
            target=schema.target or say("the label"),
            rows=round(row_count(self.model.class_counts.sum()), 2),
            columns=len(schema.columns),
            classes=len(self.context.classes),
        )
        if rule := self.context.rule:
            yield from rule.in_words(self.context.classes)
            if coverage := rule.asked.get("coverage"):
                yield say(
                    "Prediction sets aim to hold the true label in {share} of rows.",
                    share=layout.percent(coverage),
                )

    def lines(self, width: int) -> Iterator[str]:
        facts = self.to_dict()
        settings = ", ".join(f"{name}={value}" for name, value in facts["settings"].items())
        classes = [
            [
                layout.clip(name, NAME_WIDTH),
                f"{round(own['rows'], 2):,}",
                layout.percent(own["prior"]),
            ]
            for name, own in facts["classes"].items()
        ]
        header = [say("class"), say("rows"), say("prior") if self.has_prior else say("share")]
        left_out = [
            say("Left out {name!r}: {reason}.", name=name, reason=reason)
            for name, reason in facts["left_out"].items()
        ]
        opening = [*self.headline(), say("Settings: {settings}", settings=settings)]
        plain = [column for column in facts["columns"] if column["kind"] not in BAG_KINDS]
        yield from layout.wrap_each(opening, width)
        for paragraph in (
            self.choice_lines(width),
            layout.table(header, classes, "<>"),
            *(self.column_paragraphs(plain, width) if plain else ()),
            *(
                self._text_lines(column, width)
                for column in facts["columns"]
                if column["kind"] in BAG_KINDS
            ),
            layout.wrap_each(left_out, width),
        ):
            yield from ["", *paragraph] if paragraph else []

    def _text_lines(self, column: Facts, width: int) -> list[str]:
        title = say("{name}: the words that tell each class from the others", name=column["name"])
        labels = [layout.clip(label, NAME_WIDTH) for label in column["telling_words"]]
        room = max(layout.room_after([[label] for label in labels], width), NAME_WIDTH)
        words = (
            layout.clip(say(", ").join(own) or layout.NOTHING, room)
            for own in column["telling_words"].values()
        )
        _, *lines = layout.table(["", ""], list(zip(labels, words, strict=True)), "<<")
        return [
            *map(layout.Bold, layout.wrap(title, width)),
            *lines,
            *layout.wrap_each(self.text_remarks(column), width),
        ]

    def _rule_facts(self) -> Facts | None:
        rule = self.context.rule
        if rule is None:
            return None
        lowest = by_class = None
        if rule.cutoffs is not None:
            lowest = float(rule.cutoffs.min())
            by_class = dict(zip(self.context.classes, rule.cutoffs.tolist(), strict=True))
        cutoffs = {"set_cutoff": lowest, "set_cutoffs": by_class}
        return rule.asked | {"threshold": rule.threshold} | cutoffs

    # What follows is for each kind to fill in or replace.

    def priors(self) -> np.ndarray:
        return self.model.class_counts / self.model.class_counts.sum()

    def drawings(self) -> TermPlots | None:
        return None

    def choices(self) -> Facts:
        return {}

    def choice_lines(self, width: int) -> list[str]:
        return []

    def column_facts(self) -> list[Facts]:
        """In the order of `Rows`."""
        schema, seen = self.context.schema, self.context.domain.statistics.pooled
        ranges = [
            {"range": tuple(map(value_formatter(column), ends)) if ends[0] <= ends[1] else None}
            for column, *ends in zip(schema.number_columns, seen.low, seen.high, strict=True)
        ]
        levels = [{"levels": column.levels} for column in schema.category_columns]
        return [*ranges, *levels, *map(self.text_facts, range(len(schema.bag_columns)))]

    def text_facts(self, at: int) -> Facts:
        """Of one of the bag columns."""
        return {}

    def text_remarks(self, column: Facts) -> list[str]:
        weights = column.get("weights")
        if weights is None or any(weights.values()):
            return []
        return [say("On held-out rows this column added nothing, so it has no weight.")]

    def column_figures(self, column: Facts) -> dict[str, str]:
        """More cells for a column's line, by heading."""
        return {}

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        header = [say("column"), say("kind"), *self.column_figures(columns[0])]
        rows = [
            [layout.clip(c["name"], NAME_WIDTH), column_kind(c["kind"]), *figures.values()]
            for c, figures in zip(columns, map(self.column_figures, columns), strict=True)
        ]
        room = max(layout.room_after([header, *rows], width), NAME_WIDTH // 2)
        for row, column in zip(rows, columns, strict=True):
            if column.get("range"):
                row.append(value_range(*column["range"]))
            else:
                row.append(layout.clip(", ".join(column.get("levels", ())[:room]), room))
        yield layout.table([*header, say("values")], rows, "<<".ljust(len(header), ">") + "<")


def value_formatter(column: Column) -> Callable[[float], float | str]:
    return date_text if column.kind == "date" else float


def row_count(rows: float) -> float:
    """Rows are whole unless they were weighted."""
    return round(rows) if abs(rows - round(rows)) < 1e-6 * rows or not rows else float(rows)
