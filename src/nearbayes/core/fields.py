"""Saving by declared fields: one codec between records and the state in a model file.

A record is a dataclass or a named tuple. Its annotations say how each field is saved, and what a
file must hold there:

    @dataclass(frozen=True)
    class Gaussians:
        means: Annotated[np.ndarray, Array(float, "n_classes", "n_used")]
        spreads: Annotated[np.ndarray, Array(float, "n_classes", "n_used", low=0)]
        smoothing: Annotated[float, Between(0, 1)]

Plain values, literals, optional values, tuples, lists, dicts and nested records need no more than
their types. Kernels do not check bounds, so `decode` trusts nothing that it reads.

A size or a bound is a number, a function of the `Known` values, or the name of one. Those are the
fields decoded so far, in this record and in the ones around it, and whatever their `dimensions()`
returned. A size whose name is not known yet is set by the first field that uses it. Anything else
that must hold between a record's fields goes in its method `validate(known)`.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import numpy as np
from numpy.typing import DTypeLike

from nearbayes.core.state import State, require

Record = TypeVar("Record")


class Known(dict[str, Any]):
    """What has been decoded so far. Within a sequence, `position` is the item's."""

    def __getattr__(self, name: str) -> Any:
        return self[name]


Limit = float | str | Callable[[Known], Any]
Size = int | str | Callable[[Known], Any] | None  # None allows any


class Format(ABC):
    """How one value is saved. Subclass it for a type that the others cannot describe."""

    def encode(self, value: Any, kind: Any) -> Any:
        """`kind` is the annotated type."""
        return _encode(value, kind)

    @abstractmethod
    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Any: ...


class Array(Format):
    """`low` and `high` are inclusive, and `below` is not. Each may broadcast against the array."""

    def __init__(
        self,
        dtype: DTypeLike,
        *shape: Size,
        low: Limit | None = None,
        high: Limit | None = None,
        below: Limit | None = None,
        nan: bool = False,
        infinite: bool = False,
        increasing: bool = False,
    ) -> None:
        self._dtype = np.dtype(dtype)
        self._shape = shape
        self._bounds = [(low, np.less), (high, np.greater), (below, np.greater_equal)]
        self._nan = nan
        self._infinite = infinite
        self._increasing = increasing

    def encode(self, value: Any, kind: Any) -> np.ndarray:
        return np.asarray(value).astype(self._dtype, casting="same_kind", copy=False)

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> np.ndarray:
        require(
            isinstance(saved, np.ndarray)
            and saved.dtype == self._dtype
            and saved.ndim == len(self._shape)
            and all(map(_has_size, saved.shape, self._shape, [known] * saved.ndim)),
            f"its array {name!r} has the wrong type or shape",
        )
        if self._dtype.kind == "f" and not np.isfinite(saved).all():
            require(self._nan or not np.isnan(saved).any(), f"its {name!r} is not finite")
            require(self._infinite or not np.isinf(saved).any(), f"its {name!r} is not finite")
        for limit, breaks in self._bounds:
            if limit is not None:
                require(not breaks(saved, limit_value(limit, known)).any(), _out_of_range(name))
        if self._increasing:
            require((saved[..., 1:] > saved[..., :-1]).all(), f"its {name!r} is out of order")
        return np.asarray(saved, order="C")


class Between(Format):
    """Of a number, with both ends included."""

    def __init__(self, low: Limit = -math.inf, high: Limit = math.inf) -> None:
        self._low = low
        self._high = high

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Any:
        number = _decode(saved, kind, known, name)
        low = limit_value(self._low, known)
        high = limit_value(self._high, known)
        require(low <= number <= high, _out_of_range(name))
        return number


class Length(Format):
    """Of a tuple or a list."""

    def __init__(self, size: Size) -> None:
        self._size = size

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Any:
        require(_has_size(len(saved), self._size, known), f"its {name!r} has the wrong length")
        return _decode(saved, kind, known, name)


class PackedStrings(Format):
    """Of a list or an object array of many strings, which are saved end to end as bytes."""

    def encode(self, value: Any, kind: Any) -> State:
        joined = "".join(value).encode("utf-8", "surrogatepass")
        lengths = np.fromiter(map(len, value), np.int32, len(value))
        return {"utf8": np.frombuffer(joined, np.uint8), "lengths": lengths}

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> Any:
        utf8 = Array(np.uint8, None).decode(saved["utf8"], kind, known, name)
        lengths = Array(np.int32, None, low=0).decode(saved["lengths"], kind, known, name)
        joined = utf8.tobytes().decode("utf-8", "surrogatepass")
        require(lengths.sum() == len(joined), f"its {name!r} has the wrong length")
        offsets = [0, *lengths.cumsum().tolist()]
        strings = [joined[start:end] for start, end in pairwise(offsets)]
        return np.array(strings, object) if kind is np.ndarray else strings


class OneOf(Format):
    """A record of one of several classes, which is saved with the class's `name`.

    `class_named` may import the class, so that a file loads only the code that it needs.
    """

    def __init__(self, class_named: Callable[[str], type]) -> None:
        self._class_named = class_named

    def encode(self, value: Any, kind: Any) -> State:
        return {"kind": type(value).name} | encode(value)

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Any:
        return decode(self._class_named(saved["kind"]), saved, known)


class Deferred(Format):
    """A record whose class is imported only if a file holds one."""

    def __init__(self, imported: Callable[[], type]) -> None:
        self._imported = imported

    def encode(self, value: Any, kind: Any) -> State:
        return encode(value)

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Any:
        return decode(self._imported(), saved, known)


class Shared:
    """Marks a field that is saved elsewhere: the known value of its name, or of this source."""

    def __init__(self, source: str | Callable[[Known], Any] | None = None) -> None:
        self.source = source


class Unsaved:
    """Marks a field that a file does not keep. It comes back as its default."""


def encode(record: Any) -> State:
    state = {}
    for name, kind in _fields(cast(Any, type(record))).items():
        if not isinstance(_annotation(kind), Shared | Unsaved):
            state[name] = _encode(getattr(record, name), kind)
    return state


def decode(cls: type[Record], state: State, known: Mapping[str, Any] | None = None) -> Record:
    known = Known(known or {})
    values = {}
    for name, kind in _fields(cast(Any, cls)).items():
        marker = _annotation(kind)
        if isinstance(marker, Unsaved):
            continue
        if isinstance(marker, Shared):
            value = limit_value(marker.source or name, known)
        else:
            value = _decode(state[name], kind, known, name)
        values[name] = value
        known[name] = value
        if hasattr(value, "dimensions"):
            known.update(value.dimensions())
    record = cls(**values)
    if hasattr(record, "validate"):
        record.validate(known)
    return record


def _encode(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    kind = _without_none(kind)
    origin = get_origin(kind)
    if origin is Annotated:
        return _annotation(kind).encode(value, get_args(kind)[0])
    if origin in (tuple, list):
        return list(map(_encode, value, _item_kinds(kind, len(value))))
    if origin is dict:
        return {key: _encode(item, get_args(kind)[1]) for key, item in value.items()}
    if kind in (bool, int, float, str):
        return kind(value)
    return value if kind is Any or origin is Literal else encode(value)


def _decode(saved: Any, kind: Any, known: Known, name: str) -> Any:
    required = _without_none(kind)
    if saved is None and (required is not kind or kind is Any):
        return None
    kind = required
    origin = get_origin(kind)
    wrong_type = f"its {name!r} has the wrong type"
    if origin is Annotated:
        return _annotation(kind).decode(saved, get_args(kind)[0], known, name)
    if origin in (tuple, list):
        require(isinstance(saved, list | tuple), wrong_type)
        items = zip(saved, _item_kinds(kind, len(saved)), strict=True)
        return origin(
            _decode(item, item_kind, Known(known, position=position), name)
            for position, (item, item_kind) in enumerate(items)
        )
    if origin is dict:
        item_kind = get_args(kind)[1]
        return {key: _decode(item, item_kind, Known(known), name) for key, item in saved.items()}
    if origin is Literal:
        require(saved in get_args(kind), _out_of_range(name))
        return saved
    if kind is float:
        require(type(saved) in (int, float) and not math.isnan(saved), wrong_type)
        return float(saved)
    if kind in (bool, int, str):
        require(type(saved) is kind, wrong_type)
        return saved
    return saved if kind is Any else decode(kind, saved, known)


@cache
def _fields(cls: type) -> dict[str, Any]:
    if dataclasses.is_dataclass(cls):
        return {field.name: field.type for field in dataclasses.fields(cls) if field.init}
    if hasattr(cls, "_fields"):
        return cls.__annotations__
    raise TypeError(f"{cls} is not a record, so a field of this type must declare a Format.")


def _annotation(kind: Any) -> Any:
    return get_args(kind)[1] if get_origin(kind) is Annotated else None


def _without_none(kind: Any) -> Any:
    """`Annotated[X, ...] | None` is how an annotated field is made optional."""
    if get_origin(kind) not in (Union, UnionType):
        return kind
    (required,) = (option for option in get_args(kind) if option is not NoneType)
    return required


def _item_kinds(kind: Any, length: int) -> tuple[Any, ...]:
    arguments = get_args(kind)
    is_uniform = get_origin(kind) is list or arguments[-1] is Ellipsis
    return arguments[:1] * length if is_uniform else arguments


def limit_value(limit: Limit, known: Known) -> Any:
    if isinstance(limit, str):
        return known[limit]
    return limit(known) if callable(limit) else limit


def _has_size(length: int, size: Size, known: Known) -> bool:
    if isinstance(size, str):
        return bool(known.setdefault(size, length) == length)
    return size is None or bool(limit_value(size, known) == length)


def _out_of_range(name: str) -> str:
    return f"its {name!r} is out of range"
