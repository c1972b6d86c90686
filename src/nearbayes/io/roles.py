"""Which of a file's columns is which: by the user's options, or by a model's schema."""

from dataclasses import dataclass

import polars as pl

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.counts import Kind
from nearbayes.cells.matching import (
    column_position,
    column_positions,
    find_columns,
    level_key,
    match_columns,
)
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.schema import Schema
from nearbayes.io.formats.part import HEAD_ROWS, Expected, Heading
from nearbayes.io.options import ReadOptions


@dataclass(frozen=True)
class Roles:
    sources: dict[str, str]  # each column of the typed frame, and the file's column it comes from
    kinds: dict[str, Kind]  # for the columns whose kind is not left to their cells
    target: str | None
    written: list[str]  # the names under which the file's columns are passed through

    @property
    def file_columns(self) -> list[str]:
        return self.written

    @property
    def features(self) -> list[str]:
        return [name for name in self.sources if name != self.target]

    @property
    def parsed(self) -> list[str]:
        """The features that may be numbers or dates."""
        return [name for name in self.features if self.kinds.get(name) != "category"]


def training_roles(part: Heading, options: ReadOptions, target: str | int | None) -> Roles:
    names = part.names
    categorical = column_positions(
        options.categorical, names, "--categorical, --text / categorical="
    )
    numeric = column_positions(options.numeric, names, "--numeric / numeric=")
    ignored = column_positions(options.ignored, names, "--ignore")
    if both := categorical & numeric:
        raise InputError(
            say(
                "Column {column!r} is given as both categorical and numeric. Choose one.",
                column=names[min(both)],
            )
        )
    kinds = dict(part.kinds)
    for at in categorical | numeric:
        kinds[names[at]] = "number" if at in numeric else "category"
    for at in ignored:
        kinds[names[at]] = "category"
    if target == -1 and part.label:  # The default is the declared label, or else the last column.
        target = part.label
    label = None if target is None else names[column_position(target, names, "--target / target=")]
    unused = set(part.unused) - {label, *(names[at] for at in categorical | numeric | ignored)}
    if unused:
        notify(
            say(
                "{file} declares that these columns are not features, so they were left out: "
                "{names}. To keep one, name it in --categorical or --numeric.",
                file=part.file,
                names=_listed([name for name in names if name in unused], 10),
            )
        )
    return Roles({name: name for name in names if name not in unused}, kinds, label, names)


def expected_by(schema: Schema, labelled: bool, labels: frozenset[str]) -> Expected:
    return Expected(
        tuple(column.name for column in schema.columns),
        len(schema.inputs),
        schema.named,
        lambda cell: any(cell in column.level_codes for column in schema.category_columns),
        tuple(column.name for column in schema.number_columns),
        every_row=not labelled,
        one_text=not labelled and len(schema.inputs) == 1 and schema.columns[0].kind == "text",
        labels=labels,
        inputs=tuple(schema.inputs),
        target=schema.target or "label",
    )


def kinds_to_read(schema: Schema, names: list[str] | None = None) -> dict[str, Kind]:
    """For the model's columns, in a table that has these `names` or is matched by position."""
    needed = schema.columns if names is None else schema.required_columns(names)
    wanted = {column.name for column in needed}
    return {column.name: column.read_as for column in schema.columns if column.name in wanted}


def model_roles(part: Heading, schema: Schema, labelled: bool) -> Roles:
    """The model's columns among the part's. The label is taken only if `labelled`."""
    kinds = kinds_to_read(schema)
    target = (schema.target or "label") if labelled else None
    wanted = [*kinds, target] if target else [*kinds]
    if part.has_header and (schema.named or find_columns(wanted, part.names)):
        where = part.file
        if not find_columns(wanted, part.names):
            where = say("{file} (if its first row is data, use --no-header)", file=where)
        kinds = kinds_to_read(schema, part.names)
        wanted = [name for name in wanted if name in kinds or name == target]
        return Roles(match_columns(wanted, part.names, where=where), kinds, target, part.names)
    order = _by_position(len(part.names), schema, labelled, part.file)
    written = part.names if part.has_header else order
    found = dict(zip(order, written, strict=True))
    return Roles({name: found[name] for name in wanted}, kinds, target, written)


def doubt_label_column(
    part: Heading, cells: pl.DataFrame, schema: Schema, labels: frozenset[str]
) -> None:
    """With no header, a spare column is taken for the label, and may be an identifier instead."""
    name = schema.target or "label"
    if part.has_header or not labels or name not in cells.columns or name in schema.inputs:
        return
    written = set(cells[name].head(HEAD_ROWS).cast(pl.String).drop_nulls()).difference(
        MISSING_VALUES
    )
    if written and labels.isdisjoint(map(level_key, written)):
        notify(
            say(
                "{file} has no header, so column {number} was taken for the label, but it holds "
                "none of the model's classes. If it is something else, name the columns (--names).",
                file=part.file,
                number=cells.columns.index(name) + 1,
            )
        )


def names_in_part(part: Heading, first: Heading) -> list[str]:
    """How `part` spells the names of the folder's first part, whose columns it must have."""
    found = find_columns(first.names, part.names)
    if not part.has_header:
        found = dict(zip(first.names, part.names, strict=False))
    if not len(found) == len(first.names) == len(part.names):
        absent = [name for name in first.names if name not in found]
        extra = [name for name in part.names if name not in found.values()]
        raise InputError(
            say(
                "The columns of {file} differ from those of {first} (absent: {absent}; extra: "
                "{extra}). Make them agree, or move that file out of the folder.",
                file=part.file,
                first=first.file,
                absent=_listed(absent, 5),
                extra=_listed(extra, 5),
            )
        )
    return list(found.values())


def _by_position(count: int, schema: Schema, labelled: bool, where: str) -> list[str]:
    order = list(schema.inputs)
    if count == len(order) + 1:
        position = len(order) if schema.target_position is None else schema.target_position
        order.insert(position, schema.target or "label")
    elif count != len(order) or labelled:
        needs = say("{count} with the label", count=len(order) + 1)
        needs += "" if labelled else say(", or {count} without", count=len(order))
        raise InputError(
            say(
                "The columns of {file} are matched by position, and it has {count} where the model "
                "needs {needs}. Add a header with the model's names ({names}), or check "
                "--separator and --header.",
                file=where,
                count=count,
                needs=needs,
                names=_listed(order, 8),
            )
        )
    return order


def _listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most] + ["..."] * (len(names) > most)) or "-"
