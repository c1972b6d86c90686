from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearbayes import ModelFileError
from nearbayes.core.fields import decode, encode
from nearbayes.data.decoding import as_frame
from nearbayes.data.encoder import fit_encode
from nearbayes.data.examples import Examples
from nearbayes.data.schema import Schema
from nearbayes.data.target import ClassTarget

FRAME = pl.DataFrame(
    {
        "size": [1.5, None, 4.0],
        "colour": ["red", "blue", None],
        "note": ["ripe and sweet", None, "still green"],
    }
)
SCHEMA, ROWS = fit_encode(FRAME, text="note")
EXAMPLES = Examples(
    ROWS,
    ClassTarget(np.int32([1, 0, 1]), 2),
    weights=np.array([1.0, 2.0, 3.0]),
    groups=np.array([0, 0, 1]),
    row_numbers=np.array([5, 6, 9]),
)


def restored(state):
    return decode(Examples, state, SCHEMA.shape(2).dimensions())


def test_every_array_follows_its_row():
    examples = Examples.joined([EXAMPLES[2:], EXAMPLES[np.array([0])]])
    assert as_frame(SCHEMA, examples.rows).equals(FRAME[[2, 0]])
    assert examples.labels.tolist() == [1, 1]
    assert examples.weights.tolist() == [3, 1]
    assert examples.groups.tolist() == [1, 0]
    assert examples.row_numbers_of(np.arange(2)).tolist() == [9, 5]


def test_rows_without_a_target_are_one_stratum_and_have_no_classes():
    examples = Examples.joined([Examples(ROWS), Examples(ROWS)[:1]])
    assert examples.strata.tolist() == examples.tags().tolist() == [0, 0, 0, 0]
    with pytest.raises(TypeError, match="no classes"):
        _ = examples.labels


def test_tags_tell_targets_and_weights_apart():
    assert len(set(EXAMPLES.tags())) == 3
    first, second, third = replace(EXAMPLES, weights=np.ones(3)).tags()
    assert first == third != second


def test_changed_numbers_do_not_keep_their_hashes():
    assert ROWS.number_hashes is not None
    assert replace(ROWS, numbers=ROWS.numbers + 1).number_hashes is None


def test_examples_come_back_without_their_groups():
    examples = restored(encode(EXAMPLES))
    assert as_frame(SCHEMA, examples.rows).equals(FRAME)
    for name in ("labels", "weights", "row_numbers"):
        assert_array_equal(getattr(examples, name), getattr(EXAMPLES, name))
    assert examples.groups is None


@pytest.mark.parametrize(
    "changes",
    [
        {"target": None},
        {"target": ClassTarget(np.int32([0, 1, 2]), 2)},
        {"target": ClassTarget(np.int32([0, 1]), 2)},
        {"weights": np.array([1.0, 0.0, 1.0])},
        {"weights": np.array([1.0, np.inf, 1.0])},
        {"row_numbers": np.arange(2)},
        {"rows": replace(ROWS, numbers=np.full((3, 1), np.inf))},
        {"rows": replace(ROWS, codes=ROWS.codes + 1)},
        {"rows": replace(ROWS, codes=ROWS.codes - 1)},
        {"rows": ROWS.with_bags()},
        {"rows": ROWS.with_bags(ROWS[:2].bags)},
    ],
)
def test_damaged_examples_are_refused(changes):
    state = encode(replace(EXAMPLES, **changes))
    with pytest.raises(ModelFileError):
        restored(state)


def test_a_schema_comes_back_equal():
    assert decode(Schema, encode(SCHEMA)) == SCHEMA


@pytest.mark.parametrize(
    "changes",
    [
        {"inputs": ("size", "colour")},
        {"inputs": ("size", "colour", "note", "note")},
        {"target_position": 4},
        {"columns": (replace(SCHEMA.columns[0], kind="picture"), *SCHEMA.columns[1:])},
        {"columns": (replace(SCHEMA.columns[0], levels=("a", "a")), *SCHEMA.columns[1:])},
    ],
)
def test_a_damaged_schema_is_refused(changes):
    with pytest.raises(ModelFileError):
        decode(Schema, encode(replace(SCHEMA, **changes)))
