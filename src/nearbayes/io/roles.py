"""Which of a file's columns are features and which is the target, by options or by a schema."""

from dataclasses import dataclass

import polars as pl

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.conventions import Kind
from nearbayes.cells.levels import level_key
from nearbayes.cells.names import chosen_names, column_position, find_columns, match_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.io.formats.base import HEAD_ROWS, FileMetadata, SchemaHints
from nearbayes.io.options import ReadOptions


@dataclass(frozen=True)
class ColumnRoles:
    sources: dict[str, str]  # for each column of the typed table, its name in the file
    kinds: dict[str, Kind]  # for the columns whose type is not inferred
    target: str | None
    file_columns: list[str]  # the names of all the file's columns, as they are passed through
    task: Task | None = None  # None if the target's cells are to decide

    @property
    def features(self) -> list[str]:
        return [name for name in self.sources if name != self.target]

    @property
    def parsed_features(self) -> list[str]:
        """Those that may be numbers or dates."""
        return [name for name in self.features if self.kinds.get(name) != "category"]

    @property
    def parsed_columns(self) -> list[str]:
        """With the target, if it may hold amounts."""
        if self.target is None or self.task == "classify":
            return self.parsed_features
        return [*self.parsed_features, self.target]


def training_roles(
    metadata: FileMetadata, options: ReadOptions, target: str | int | None
) -> ColumnRoles:
    """A `target` of -1 is the one that the file declares, or else the last column."""
    names = metadata.names
    categorical = chosen_names(options.categorical, names, "--categorical, --text / categorical=")
    numeric = chosen_names(options.numeric, names, "--numeric / numeric=")
    ignored = chosen_names(options.ignored, names, "--ignore")
    if conflicts := categorical & numeric:
        raise InputError(
            say(
                "Column {column!r} is given as both categorical and numeric. Choose one.",
                column=min(conflicts, key=names.index),
            )
        )
    kinds = dict(metadata.kinds)
    kinds.update(dict.fromkeys(numeric, "number"))
    kinds.update(dict.fromkeys(categorical | ignored, "category"))

    if target == -1 and metadata.target:
        target = metadata.target
    if target is not None:
        target = names[column_position(target, names, "--target / target=")]
    unused = set(metadata.unused) - {target, *categorical, *numeric, *ignored}
    if unused:
        notify(
            say(
                "{file} declares that these columns are not features, so they were left out: "
                "{names}. To keep one, name it in --categorical or --numeric.",
                file=metadata.file,
                names=_list_names([name for name in names if name in unused], 10),
            )
        )
    task = options.task
    if target in categorical | numeric:
        task = _task_of_kind(kinds[str(target)], task, str(target))
    sources = {name: name for name in names if name not in unused}
    return ColumnRoles(sources, kinds, target, names, task)


def model_roles(metadata: FileMetadata, schema: Schema, labelled: bool) -> ColumnRoles:
    """The model's columns in a file of new rows. The target is among them only if `labelled`."""
    kinds = kinds_to_read(schema)
    target = target_name(schema) if labelled else None
    wanted = [*kinds, target] if target else list(kinds)
    any_name_matches = bool(find_columns(wanted, metadata.names))
    if metadata.has_header and (schema.named or any_name_matches):
        where = metadata.file
        if not any_name_matches:
            where = say("{file} (if its first row is data, use --no-header)", file=where)
        kinds = kinds_to_read(schema, metadata.names)
        wanted = [name for name in wanted if name in kinds or name == target]
        sources = match_columns(wanted, metadata.names, where=where)
        return ColumnRoles(sources, kinds, target, metadata.names, schema.task)

    model_names = _names_by_position(metadata, schema, labelled)
    file_columns = metadata.names if metadata.has_header else model_names
    in_file = dict(zip(model_names, file_columns, strict=True))
    sources = {name: in_file[name] for name in wanted}
    return ColumnRoles(sources, kinds, target, file_columns, schema.task)


def model_hints(schema: Schema, labelled: bool, class_keys: frozenset[str]) -> SchemaHints:
    return SchemaHints(
        names=tuple(column.name for column in schema.columns),
        n_columns=len(schema.inputs),
        has_header=schema.named,
        input_names=tuple(schema.inputs),
        number_names=tuple(column.name for column in schema.number_columns),
        target=target_name(schema),
        class_keys=class_keys,
        is_level=lambda cell: any(cell in column.level_codes for column in schema.category_columns),
        keep_all_rows=not labelled,
        single_text=not labelled and len(schema.inputs) == 1 and schema.columns[0].kind == "text",
        pass_through=True,
    )


def target_name(schema: Schema) -> str:
    """A model that was fitted on arrays has no name for its target."""
    return schema.target or "label"


def kinds_to_read(schema: Schema, names: list[str] | None = None) -> dict[str, Kind]:
    """The types of the model's columns: all, or those needed from a table with these `names`."""
    required = schema.columns if names is None else schema.required_columns(names)
    wanted = {column.name for column in required}
    return {column.name: column.read_as for column in schema.columns if column.name in wanted}


def warn_about_assumed_target(
    metadata: FileMetadata, cells: pl.DataFrame, schema: Schema, class_keys: frozenset[str]
) -> None:
    """With no header, one extra column is taken for the target, but it may be an identifier."""
    name = target_name(schema)
    if metadata.has_header or not class_keys or name not in cells.columns or name in schema.inputs:
        return
    values = set(cells[name].head(HEAD_ROWS).cast(pl.String).drop_nulls()) - set(MISSING_VALUES)
    if values and class_keys.isdisjoint(map(level_key, values)):
        notify(
            say(
                "{file} has no header, so column {number} was taken for the label, but it holds "
                "none of the model's classes. If it is something else, name the columns (--names).",
                file=metadata.file,
                number=cells.columns.index(name) + 1,
            )
        )


def match_first_file(metadata: FileMetadata, first: FileMetadata) -> list[str]:
    """The names in one file of a folder, in the order of the first file's. They must match."""
    if metadata.has_header:
        matches = find_columns(first.names, metadata.names)
    else:
        matches = dict(zip(first.names, metadata.names, strict=False))
    if not len(matches) == len(first.names) == len(metadata.names):
        absent = [name for name in first.names if name not in matches]
        extra = [name for name in metadata.names if name not in matches.values()]
        raise InputError(
            say(
                "The columns of {file} differ from those of {first} (absent: {absent}; extra: "
                "{extra}). Make them agree, or move that file out of the folder.",
                file=metadata.file,
                first=first.file,
                absent=_list_names(absent, 5),
                extra=_list_names(extra, 5),
            )
        )
    return list(matches.values())


def _task_of_kind(kind: Kind, given: Task | None, target: str) -> Task:
    """The task that follows from naming the target in --categorical or --numeric."""
    task: Task = "regress" if kind == "number" else "classify"
    if given not in (None, task):
        raise InputError(
            say(
                "--task {task} contradicts the kind that you gave the column {target!r}. Drop one.",
                task=given,
                target=target,
            )
        )
    return task


def _names_by_position(metadata: FileMetadata, schema: Schema, labelled: bool) -> list[str]:
    """The model's name for each of the file's columns. One extra column is the target."""
    names = list(schema.inputs)
    n_columns = len(metadata.names)
    if n_columns == len(names) + 1:
        position = len(names) if schema.target_position is None else schema.target_position
        names.insert(position, target_name(schema))
    elif n_columns != len(names) or labelled:
        needed = say("{count} with the label", count=len(names) + 1)
        if not labelled:
            needed += say(", or {count} without", count=len(names))
        raise InputError(
            say(
                "The columns of {file} are matched by position, and it has {count} where the model "
                "needs {needs}. Add a header with the model's names ({names}), or check "
                "--separator and --header.",
                file=metadata.file,
                count=n_columns,
                needs=needed,
                names=_list_names(names, 8),
            )
        )
    return names


def _list_names(names: list[str], limit: int) -> str:
    shown = [*names[:limit], "..."] if len(names) > limit else names
    return ", ".join(shown) or "-"
