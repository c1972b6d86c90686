"""What a model chose and learned, in the user's names and units: `show` as JSON and as text.

Each kind of model adds its own part in a subclass of `Description`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.wording import column_kind, value_range
from nearbayes.data.decoding import date_text
from nearbayes.data.schema import BAG_KINDS, Column, Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.decision import DecisionRule
from nearbayes.models.protocol import Model

NAME_WIDTH = 32

Facts = dict[str, Any]  # JSON


@dataclass(frozen=True)
class DescriptionContext:
    """What the pipeline keeps beside a model, which itself knows only codes."""

    schema: Schema
    classes: list[str]  # empty for a numeric target
    summary: TableSummary  # of the training rows
    top_words: Sequence[Sequence[Sequence[str]]]  # for each text column and class
    rule: DecisionRule | None
    coverage: float | None = None  # of a regressor's intervals


class MainEffectPlot(NamedTuple):
    """One column's contribution: between `edges`, or else for each of the `bands`.

    It is in log odds, or in the units of a numeric target.
    """

    name: str
    is_date: bool
    edges: np.ndarray | None
    bands: list[str]  # names of levels, or of groups of them
    contributions: np.ndarray  # (ranges or bands, the classes drawn)
    blank: np.ndarray | None = None  # (the classes drawn,), beside `edges`, if training had blanks


class TermPlots(NamedTuple):
    """What an additive model gives the report to draw."""

    classes: list[str]  # those that the curves are drawn for, or the name of a numeric target
    curves: list[MainEffectPlot]  # strongest first
    interactions: list[list[str]]  # the columns of each of the strongest few


@dataclass(frozen=True)
class Description:
    model: Model
    context: DescriptionContext
    has_prior: ClassVar[bool] = False  # whether `priors` can differ from the classes' shares

    def overview(self) -> Facts:
        """What was fitted, to what, and what it chose for itself."""
        schema = self.context.schema
        return {
            "model": self.model.settings.name,
            "target": schema.target,
            "rows": self._n_rows,
            "settings": asdict(self.model.settings),
            **self._target_facts(),
            "columns": [{"name": column.name, "kind": column.kind} for column in schema.columns],
            "left_out": {column.name: column.reason for column in schema.left_out},
            "rule": self._rule_facts(),
            **self.choices(),
        }

    def to_dict(self) -> Facts:
        """The overview, and what the model knows about each column."""
        schema = self.context.schema
        names = [column.name for column in schema.encoded_columns]
        by_name = dict(zip(names, self.column_facts(), strict=True))
        for column, words in zip(schema.bag_columns, self.context.top_words, strict=True):
            if column.kind == "vector":
                by_name[column.name]["length"] = column.width
            elif not schema.is_regression:
                by_class = dict(zip(self.context.classes, words, strict=True))
                by_name[column.name]["telling_words"] = by_class
            if column.encoder:
                by_name[column.name]["encoder"] = asdict(column.encoder)
        facts = self.overview()
        facts["columns"] = [column | by_name[column["name"]] for column in facts["columns"]]
        return facts

    def headline(self) -> Iterator[str]:
        schema = self.context.schema
        rule = self.context.rule
        size = {
            "model": self.model.settings.name,
            "rows": round(self._n_rows, 2),
            "columns": len(schema.columns),
        }
        if schema.is_regression:
            yield say(
                "{model} model of {target}, a number (rows: {rows:,}, columns: {columns:,}).",
                target=schema.target or say("the target"),
                **size,
            )
        else:
            yield say(
                "{model} model of {target} (rows: {rows:,}, columns: {columns:,}, "
                "classes: {classes:,}).",
                target=schema.target or say("the label"),
                classes=len(self.context.classes),
                **size,
            )
        if schema.encoder:
            yield say("It needs the encoder {name} to read texts.", name=schema.encoder.name)
        if self.context.coverage:
            yield say(
                "Each row gets an interval, meant to contain the true value in {coverage} of rows.",
                coverage=layout.percent(self.context.coverage),
            )
        if rule is None:
            return
        yield from rule.in_words(self.context.classes)
        yield from rule.points_in_words(self.context.classes)
        if coverage := rule.arguments.get("coverage"):
            yield say(
                "Each row gets a set of possible labels, meant to contain the true one in "
                "{coverage} of rows.",
                coverage=layout.percent(coverage),
            )

    def lines(self, width: int) -> Iterator[str]:
        """The text form."""
        facts = self.to_dict()
        settings = ", ".join(f"{name}={value}" for name, value in facts["settings"].items())
        opening = [*self.headline(), say("Settings: {settings}", settings=settings)]
        yield from layout.wrap_each(opening, width)
        for paragraph in self._paragraphs(facts, width):
            if paragraph:
                yield ""
                yield from paragraph

    def _paragraphs(self, facts: Facts, width: int) -> Iterator[list[str]]:
        yield self.choice_lines(width)
        if "classes" in facts:
            yield self._class_count_table(facts["classes"])
        dense_columns = [column for column in facts["columns"] if column["kind"] not in BAG_KINDS]
        if dense_columns:
            yield from self.column_paragraphs(dense_columns, width)
        for column in facts["columns"]:
            if column["kind"] == "vector":
                yield self._vector_paragraph(column, width)
            elif column["kind"] in BAG_KINDS:
                yield self._text_paragraph(column, width)
        left_out = [
            say("Left out {name!r}: {reason}.", name=name, reason=reason)
            for name, reason in facts["left_out"].items()
        ]
        yield layout.wrap_each(left_out, width)

    def _target_facts(self) -> Facts:
        if self.context.schema.is_regression:
            return {"task": "regress", "coverage": self.context.coverage}
        by_class = zip(self.context.classes, self.model.class_counts, self.priors(), strict=True)
        classes = {
            label: {"rows": row_count(count), "prior": prior} for label, count, prior in by_class
        }
        return {"classes": classes}

    @property
    def _n_rows(self) -> float:
        if self.context.schema.is_regression:
            return row_count(self.context.summary.n_rows)
        return row_count(self.model.class_counts.sum())

    def _class_count_table(self, classes: Facts) -> list[str]:
        header = [say("class"), say("rows"), say("prior") if self.has_prior else say("share")]
        rows = []
        for label, facts in classes.items():
            count = f"{round(facts['rows'], 2):,}"
            rows.append([layout.clip(label, NAME_WIDTH), count, layout.percent(facts["prior"])])
        return layout.table(header, rows, "<>")

    def _vector_paragraph(self, column: Facts, width: int) -> list[str]:
        title = say(
            "{name}: vectors of {count:,} numbers", name=column["name"], count=column["length"]
        )
        return [
            *map(layout.Bold, layout.wrap(title, width)),
            *layout.wrap_each(self.text_remarks(column), width),
        ]

    def _text_paragraph(self, column: Facts, width: int) -> list[str]:
        if "telling_words" not in column:
            title = f"{column['name']}: {column_kind(column['kind'])}"
            return [
                *map(layout.Bold, layout.wrap(title, width)),
                *layout.wrap_each(self.text_remarks(column), width),
            ]
        title = say("{name}: the words most typical of each class", name=column["name"])
        top_words = column["telling_words"]
        rows = [[layout.clip(label, NAME_WIDTH)] for label in top_words]
        words_width = max(layout.room_after(rows, width), NAME_WIDTH)
        for row, words in zip(rows, top_words.values(), strict=True):
            row.append(layout.clip(say(", ").join(words) or layout.NOTHING, words_width))
        _header, *lines = layout.table(["", ""], rows, "<<")
        return [
            *map(layout.Bold, layout.wrap(title, width)),
            *lines,
            *layout.wrap_each(self.text_remarks(column), width),
        ]

    def _rule_facts(self) -> Facts | None:
        rule = self.context.rule
        if rule is None:
            return None
        facts = rule.arguments | {
            "threshold": rule.threshold,
            "set_cutoff": None,
            "set_cutoffs": None,
        }
        if rule.cutoffs is not None:
            facts["set_cutoff"] = float(rule.cutoffs.min())
            facts["set_cutoffs"] = dict(
                zip(self.context.classes, rule.cutoffs.tolist(), strict=True)
            )
        return facts

    # For each kind of model to fill in or replace

    def priors(self) -> np.ndarray:
        return self.model.class_counts / self.model.class_counts.sum()

    def term_plots(self) -> TermPlots | None:
        """The data for the report's charts of an additive model's terms."""
        return None

    def guarantees(self) -> list[str]:
        """The limits that the user put on the model's answers."""
        return []

    def constraint_sentences(self) -> list[str]:
        """The `guarantees`, and any more that would suit the model."""
        return []

    def choices(self) -> Facts:
        """What the model tuned for itself."""
        return {}

    def choice_lines(self, width: int) -> list[str]:
        """The same as text."""
        return []

    def column_facts(self) -> list[Facts]:
        """In the order of `Rows`."""
        schema = self.context.schema
        pooled = self.context.summary.pooled
        facts: list[Facts] = []
        for column, low, high in zip(schema.number_columns, pooled.low, pooled.high, strict=True):
            as_value = value_formatter(column)
            facts.append({"range": (as_value(low), as_value(high)) if low <= high else None})
        facts += [{"levels": column.levels} for column in schema.category_columns]
        facts += map(self.text_facts, range(len(schema.bag_columns)))
        return facts

    def text_facts(self, position: int, /) -> Facts:
        """Of the text column at this position among the texts."""
        return {}

    def text_remarks(self, column: Facts) -> list[str]:
        weights = column.get("weights")
        if weights is None or any(weights.values()):
            return []
        return [say("This column did not help in cross-validation, so the model does not use it.")]

    def column_figures(self, column: Facts) -> dict[str, str]:
        """More cells for a column's line, by heading."""
        return {}

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        """For the number and category columns. By default, one table with a line for each."""
        header = [say("column"), say("kind"), *self.column_figures(columns[0])]
        rows = []
        for column in columns:
            name = layout.clip(column["name"], NAME_WIDTH)
            rows.append([name, column_kind(column["kind"]), *self.column_figures(column).values()])
        values_width = max(layout.room_after([header, *rows], width), NAME_WIDTH // 2)
        for row, column in zip(rows, columns, strict=True):
            if column.get("range"):
                row.append(value_range(*column["range"]))
            else:
                levels = column.get("levels", ())[:values_width]  # No more could fit.
                row.append(layout.clip(", ".join(levels), values_width))
        alignment = "<<".ljust(len(header), ">") + "<"
        yield layout.table([*header, say("values")], rows, alignment)


def direct_member_title(column: Column) -> str:
    """Of the part of a blend that scores a column's words or vectors, without its neighbours."""
    if column.kind == "vector":
        return say("linear model of {column}", column=column.name)
    if column.encoder:
        return say("words and vectors of {column}", column=column.name)
    return say("words of {column}", column=column.name)


def value_formatter(column: Column) -> Callable[[float], float | str]:
    """From a number column's encoded value to its JSON value."""
    return date_text if column.kind == "date" else float


def row_count(weight: float) -> float:
    """A whole number, unless the rows were weighted."""
    is_whole = not weight or abs(weight - round(weight)) < 1e-6 * weight
    return round(weight) if is_whole else float(weight)
