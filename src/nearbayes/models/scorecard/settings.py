"""The scorecard's settings. It tunes itself, so there are only the seed and limits on its form."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from nearbayes.cells.names import column_position
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import column_kind
from nearbayes.core.state import State
from nearbayes.data.audit.screening import target_named_error
from nearbayes.data.examples import Examples
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.models.protocol import Option, Settings, Stream, as_number, checked_seed
from nearbayes.models.scorecard.constraints import MAX_ORDER, MAX_RANGES, UNCONSTRAINED, Constraints

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel

_DIRECTIONS = {"up": 1, "down": -1}


@dataclass(frozen=True)
class ScorecardSettings(Settings):
    name = "scorecard"
    uses_missingness = True
    can_stream = True
    options = (
        Option(
            "--monotone",
            "NAME=up|down",
            "As this column rises, the positive class's probability, or the predicted number, "
            "never moves the other way. May be repeated.",
            repeats=True,
        ),
        Option("--max-order", "1|2|3", "The most columns in a term. 1 has no interactions."),
        Option("--max-bins", "N", "The most ranges, or groups of levels, in a column."),
    )

    random_state: int = 0
    monotone: dict[Any, int] | None = None  # by a column's name or position: 1, -1, or 0 for free
    max_order: int = MAX_ORDER
    max_bins: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "random_state", checked_seed(self.random_state))
        object.__setattr__(self, "monotone", _checked_monotone(self.monotone))
        object.__setattr__(self, "max_order", _checked_max_order(self.max_order))
        object.__setattr__(self, "max_bins", _checked_max_bins(self.max_bins))

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "ScorecardSettings":
        monotone = _parse_monotone(given["--monotone"]) if "--monotone" in given else None
        max_order = as_number(given.get("--max-order", str(MAX_ORDER)))
        max_bins = as_number(given["--max-bins"]) if "--max-bins" in given else None
        return cls(seed, monotone, max_order, max_bins)

    def for_table(self, schema: Schema, positive: int | None) -> "ResolvedSettings":
        by_name = _directions_by_name(self.monotone or {}, schema)
        columns = schema.number_columns
        directions = [by_name.get(column.name) for column in columns]
        constraints = Constraints(
            self.max_order,
            self.max_bins,
            rising=tuple(position for position, sign in enumerate(directions) if sign == 1),
            falling=tuple(position for position, sign in enumerate(directions) if sign == -1),
            positive=positive if by_name else None,
            dates=tuple(
                position for position, column in enumerate(columns) if column.kind == "date"
            ),
        )
        monotone = by_name or None
        return ResolvedSettings(
            self.random_state, monotone, self.max_order, self.max_bins, constraints
        )

    @property
    def constraints(self) -> Constraints:
        if self.monotone:
            raise TypeError("Monotone constraints need `for_table`, to find their columns.")
        return Constraints(self.max_order, self.max_bins)

    def fit(self, examples: Examples, threads: int) -> "ScorecardModel":
        return _model_class().fit(examples, self, threads)

    def fit_stream(self, stream: Stream, folder: Path | None) -> "ScorecardModel":
        return _model_class().fit_stream(stream, self)

    def model_class(self, state: State, task: Task) -> type["ScorecardModel"]:
        return _model_class()

    def resolved(self, constraints: Constraints) -> "ResolvedSettings":
        return ResolvedSettings(**self._values(), constraints=constraints)

    def unresolved(self) -> "ScorecardSettings":
        """As they are saved and shown."""
        return ScorecardSettings(**self._values())

    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(ScorecardSettings)}


@dataclass(frozen=True)
class ResolvedSettings(ScorecardSettings):
    """The settings for one table, whose columns they know."""

    constraints: Constraints = UNCONSTRAINED


def _model_class() -> type["ScorecardModel"]:
    from nearbayes.models.scorecard.model import ScorecardModel

    return ScorecardModel


def _parse_monotone(text: str) -> dict[Any, Any]:
    """One NAME=up|down on each line."""
    monotone: dict[str, int] = {}
    for entry in text.split("\n"):
        name, _, direction = entry.rpartition("=")
        if not name:
            raise InputError(
                say("--monotone is {entry!r}. Give NAME=up or NAME=down.", entry=entry)
            )
        _add_direction(monotone, name, _checked_direction(name, direction))
    return monotone


def _add_direction(monotone: dict[str, int], name: str, direction: int) -> None:
    if monotone.setdefault(name, direction) != direction:
        raise InputError(
            say("--monotone (monotone=) gives {name!r} two directions. Keep one.", name=name)
        )


def _checked_monotone(monotone: object) -> dict[Any, int] | None:
    if monotone is None:
        return None
    if not isinstance(monotone, Mapping):
        raise InputError(
            say(
                "monotone is {monotone!r}. Give a dict of columns, with 1 for up and -1 for down.",
                monotone=monotone,
            )
        )
    return {name: _checked_direction(name, direction) for name, direction in monotone.items()}


def _checked_direction(name: object, direction: object) -> int:
    if isinstance(direction, str):
        direction = _DIRECTIONS.get(direction.strip().lower(), direction)
    if (
        isinstance(direction, bool)
        or not isinstance(direction, Real)
        or direction not in (-1, 0, 1)
    ):
        raise InputError(
            say(
                "--monotone (monotone=) gives {name!r} the direction {direction!r}. Give up or "
                "down (in Python, also 1 or -1).",
                name=name,
                direction=direction,
            )
        )
    return int(float(direction))


def _checked_max_order(max_order: object) -> int:
    if not _is_whole_between(max_order, 1, MAX_ORDER):
        raise InputError(
            say("max_order (--max-order) is {value!r}. Give 1, 2 or 3.", value=max_order)
        )
    return int(max_order)


def _checked_max_bins(max_bins: object) -> int | None:
    if max_bins is None:
        return None
    if not _is_whole_between(max_bins, 2, MAX_RANGES):
        raise InputError(
            say(
                "max_bins (--max-bins) is {value!r}. Give a whole number from 2 to {limit}.",
                value=max_bins,
                limit=MAX_RANGES,
            )
        )
    return int(max_bins)


def _is_whole_between(value: object, low: int, high: int) -> TypeGuard[Integral]:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


def _directions_by_name(monotone: Mapping[Any, int], schema: Schema) -> dict[str, int]:
    """A column that the model leaves out moves no prediction, and so meets any constraint."""
    kinds = {column.name: column.kind for column in schema.columns}
    by_name: dict[str, int] = {}
    for column, direction in monotone.items():
        if column == schema.target and column not in schema.inputs:
            raise target_named_error(column, "--monotone")
        name = schema.inputs[column_position(column, schema.inputs, "--monotone")]
        if not direction:
            continue
        if kinds.get(name, "number") not in ("number", "date"):
            raise InputError(
                say(
                    "--monotone (monotone=) needs a column of numbers or dates, but {name!r} is "
                    "read as {kind}, which has no order. Code it as numbers, or drop the "
                    "constraint.",
                    name=name,
                    kind=column_kind(kinds[name]),
                )
            )
        _add_direction(by_name, name, direction)
    return by_name
