import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearbayes.core.hashing import hash_integers, hash_string, occurrence_numbers
from nearbayes.data.duplicates import count_duplicates
from nearbayes.data.encoder import encode, fit_encode
from nearbayes.data.hashing import frame_hashes, rank_hashes, value_hashes
from nearbayes.data.rows import Rows

MASK = 2**64 - 1


def splitmix64(value):
    value = (value + 0x9E3779B97F4A7C15) & MASK
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & MASK
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & MASK
    return value ^ value >> 31


def naive_value_hash(numbers, codes):
    terms = []
    for number in numbers:
        bits = int(np.float64(np.inf if np.isnan(number) else number + 0.0).view(np.uint64))
        terms.append(bits ^ bits >> 32 ^ bits >> 52)
    terms += codes
    return splitmix64(sum(term * (splitmix64(column) | 1) for column, term in enumerate(terms)))


def only_numbers(numbers):
    return Rows(np.array(numbers, float), np.empty((len(numbers), 0), np.int32), ())


def mixed_frame(n_rows=200):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "size": random.normal(size=n_rows),
            "count": random.integers(5, size=n_rows),
            "colour": random.choice(["red", "green", "blue"], n_rows),
        }
    )


def test_integers_hash_as_splitmix64_does():
    values = [0, 1, 2**63, MASK]
    assert hash_integers(np.array(values, np.uint64)).tolist() == list(map(splitmix64, values))


def test_strings_that_differ_have_different_hashes():
    assert len({hash_string(text) for text in ("", " ", "a", "A", "甲")}) == 5


def test_duplicates_are_numbered_in_turn():
    assert occurrence_numbers(np.uint64([7, 3, 7, 7, 3, 9])).tolist() == [0, 0, 1, 2, 1, 0]


def test_the_value_hash_agrees_with_its_definition(backend):
    random = np.random.default_rng(0)
    numbers = random.choice([0.0, -0.0, np.nan, -np.nan, 1.0, -2.5, 1e300, 5e-324], (100, 3))
    codes = random.integers(-2, 4, (100, 2), np.int32)
    expected = list(map(naive_value_hash, numbers.tolist(), codes.tolist()))
    assert value_hashes(Rows(numbers, codes, (4, 4))).tolist() == expected


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (2, 3)])
def test_distinct_rows_of_small_whole_numbers_do_not_collide(values):
    random = np.random.default_rng(0)
    patterns = np.unique(random.integers(2**40, size=300_000))
    bits = patterns[:, None] >> np.arange(40) & 1
    rows = only_numbers(np.array(values)[bits])
    assert count_duplicates(rows, np.zeros(len(rows), np.int32)) == 0


def test_duplicates_must_be_equal_in_the_target_too():
    _, rows = fit_encode([[1.0], [1.0], [1.0], [2.0], [3.0], [4.0], [5.0]])
    assert count_duplicates(rows, np.int32([0, 0, 1, 0, 0, 0, 0])) == 1


def test_with_a_schema_the_value_hash_ignores_column_order_and_batches():
    frame = mixed_frame()
    schema, rows = fit_encode(frame)
    expected = value_hashes(rows, schema=schema)
    assert_array_equal(value_hashes(encode(frame[50:], schema), schema=schema), expected[50:])
    reversed_schema, reversed_rows = fit_encode(frame[:, ::-1])
    assert_array_equal(value_hashes(reversed_rows, schema=reversed_schema), expected)


def test_a_frame_hashes_as_its_encoded_numbers_do():
    frame = mixed_frame().drop("colour")
    schema, rows = fit_encode(frame)
    assert_array_equal(frame_hashes(frame), value_hashes(rows, schema=schema))


@pytest.mark.parametrize("categories", [["a", "b"], ["b", "unused", "a"]])
def test_an_enum_hashes_as_its_strings_do(categories):
    # A streamed batch has Enums, whose categories come in a different order in each run.
    strings = pl.DataFrame({"letter": ["a", None, "b", "a"]})
    assert_array_equal(frame_hashes(strings.cast(pl.Enum(categories))), frame_hashes(strings))


def test_the_rank_hash_ignores_names_order_units_and_spelling():
    frame = mixed_frame()
    strata = np.arange(len(frame)) % 3
    changed = frame.select(
        a=pl.col("colour").str.reverse(), b=pl.col("count") + 7, c=pl.col("size") * 1000
    )
    expected = rank_hashes(fit_encode(frame)[1], strata)
    assert len(set(expected)) == len(frame)
    assert_array_equal(rank_hashes(fit_encode(changed[::-1])[1], 2 - strata[::-1]), expected[::-1])


@pytest.mark.parametrize("n_rows", [1, 70])
def test_a_signalling_nan_is_a_blank_like_any_other(backend, n_rows):
    quiet = np.arange(2.0 * n_rows).reshape(n_rows, 2)
    quiet[::3, 1] = np.nan
    signalling = quiet.copy()
    signalling.view(np.uint64)[::3, 1] = 0x7FF00000000007A2  # NA in R
    given = signalling.tobytes()
    schema, expected = fit_encode(quiet)
    record = dict(zip(schema.inputs, signalling[0], strict=True))
    for rows in (fit_encode(signalling)[1], encode(signalling, schema), encode(record, schema)):
        assert rows.numbers.tobytes() == quiet[: len(rows)].tobytes()
        hashes = value_hashes(rows, schema=schema)
        assert_array_equal(hashes, value_hashes(expected, schema=schema)[: len(rows)])
    assert signalling.tobytes() == given
