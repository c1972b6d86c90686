from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import pytest

from nearbayes import ModelFileError
from nearbayes.core.fields import Array, Between, Length, OneOf, Shared, Unsaved, decode, encode
from nearbayes.core.state import require


class Column(NamedTuple):
    kind: Literal["number", "date"]
    edges: Annotated[
        np.ndarray, Array(float, lambda known: known.sizes[known.position], increasing=True)
    ]


@dataclass(frozen=True)
class Voter:
    name: ClassVar[str] = "voter"

    labels: Annotated[np.ndarray, Shared()]
    k: Annotated[int, Between(1, "n_rows")]


@dataclass(frozen=True)
class Model:
    labels: Annotated[np.ndarray, Array(np.int32, "n_rows", low=0, below="n_classes")]
    weights: Annotated[np.ndarray, Array(float, "n_rows", low=0)] | None
    columns: Annotated[tuple[Column, ...], Length(2)]
    member: Annotated[Voter, OneOf({"voter": Voter}.__getitem__)]
    span: tuple[int, int]
    units: dict[str, str]
    cache: Annotated[str, Unsaved()] = ""

    def validate(self, known):
        require(self.span[0] <= self.span[1], "its span is reversed")


KNOWN = {"n_classes": 2, "sizes": (1, 2)}
LABELS = np.array([0, 1, 1], np.int32)
COLUMNS = Column("number", np.array([1.0])), Column("date", np.array([1.0, 2.0]))
MODEL = Model(LABELS, np.ones(3), COLUMNS, Voter(LABELS, np.int64(3)), (1, 2), {"a": "kg"}, "x")


@pytest.mark.parametrize("model", [MODEL, replace(MODEL, weights=None)])
def test_a_record_comes_back_without_what_is_unsaved(model):
    state = encode(model)
    assert state["member"] == {"kind": "voter", "k": 3}
    loaded = decode(Model, state, KNOWN)
    assert loaded.member.labels is loaded.labels
    assert repr(loaded) == repr(replace(model, member=Voter(LABELS, 3), cache=""))


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"labels": LABELS + 1}, "'labels' is out of range"),
        ({"labels": LABELS - 1}, "'labels' is out of range"),
        ({"labels": LABELS.astype(np.int64)}, "wrong type or shape"),
        ({"labels": None}, "wrong type or shape"),
        ({"weights": np.ones(4)}, "wrong type or shape"),
        ({"weights": np.full(3, np.nan)}, "not finite"),
        ({"weights": np.full(3, np.inf)}, "not finite"),
        ({"columns": []}, "wrong length"),
        ({"columns": [{"kind": "date", "edges": np.ones(1)}] * 2}, "wrong type or shape"),
        ({"columns": [{"kind": "date", "edges": np.ones(n)} for n in (1, 2)]}, "out of order"),
        ({"columns": [{"kind": "os", "edges": np.ones(1)}] * 2}, "'kind' is out of range"),
        ({"member": {"kind": "voter", "k": 4}}, "'k' is out of range"),
        ({"member": {"kind": "voter", "k": 1.5}}, "wrong type"),
        ({"units": {"a": 1}}, "wrong type"),
        ({"span": [2, 1]}, "reversed"),
    ],
)
def test_a_state_that_breaks_a_declaration_is_refused(change, problem):
    with pytest.raises(ModelFileError, match=problem):
        decode(Model, encode(MODEL) | change, KNOWN)
