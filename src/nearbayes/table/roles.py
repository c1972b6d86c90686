"""Which of a file's columns is which: by the user's options, or by a model's schema."""

from dataclasses import dataclass

from nearbayes.errors import InputError
from nearbayes.table.evidence import Kind
from nearbayes.table.files.layout import Expected
from nearbayes.table.files.options import ReadOptions
from nearbayes.table.matching import column_position, column_positions, find_columns, match_columns
from nearbayes.table.schema import Schema


@dataclass(frozen=True)
class Roles:
    sources: dict[str, str]  # each column of the typed frame, and the file's column it comes from
    kinds: dict[str, Kind]  # for the columns whose kind is not left to their cells
    target: str | None
    written: list[str]  # the names under which the file's columns are passed through


def training_roles(names: list[str], options: ReadOptions, target: str | int | None) -> Roles:
    categorical = column_positions(options.categorical, names, "categorical")
    numeric = column_positions(options.numeric, names, "numeric")
    if both := categorical & numeric:
        raise InputError(
            f"Column {names[min(both)]!r} is given as both categorical and numeric. Choose one."
        )
    kinds: dict[str, Kind] = {
        names[at]: "number" if at in numeric else "category" for at in numeric | categorical
    }
    label = None if target is None else names[column_position(target, names, "target")]
    return Roles({name: name for name in names}, kinds, label, names)


def expected_by(schema: Schema) -> Expected:
    return Expected(
        tuple(column.name for column in schema.columns),
        len(schema.inputs),
        schema.named,
        lambda cell: any(cell in column.level_codes for column in schema.category_columns),
    )


def model_roles(
    names: list[str], has_header: bool, schema: Schema, labelled: bool, where: str
) -> Roles:
    """The model's columns among `names`. The label is taken only if `labelled`."""
    wanted = [column.name for column in schema.columns]
    target = (schema.target or "label") if labelled else None
    if has_header and (schema.named or find_columns(wanted, names)):
        sources = match_columns(wanted + ([target] if target else []), names, where=where)
        written = names
    else:
        order = _by_position(len(names), schema, labelled, where)
        written = names if has_header else order
        found = dict(zip(order, written, strict=True))
        sources = {name: found[name] for name in wanted + ([target] if target else [])}
    return Roles(sources, {column.name: column.kind for column in schema.columns}, target, written)


def _by_position(count: int, schema: Schema, labelled: bool, where: str) -> list[str]:
    order = list(schema.inputs)
    if count == len(order) + 1:
        position = len(order) if schema.target_position is None else schema.target_position
        order.insert(position, schema.target or "label")
    elif count != len(order) or labelled:
        needs = f"{len(order) + 1} with the label" + (
            "" if labelled else f", or {len(order)} without"
        )
        raise InputError(
            f"The columns of {where} are matched by position, and it has {count} where the model "
            f"needs {needs}. Add a header with the model's names ({', '.join(order[:8])}"
            f"{', ...' if order[8:] else ''}), or check --separator and --header."
        )
    return order
