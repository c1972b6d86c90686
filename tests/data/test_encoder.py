from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from nearbayes import InputError, NearbayesWarning
from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.data import factors
from nearbayes.data.encoder import encode, fit_encode, level_maps, partial_fit_encode

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "size": [1.5, None, 4.0],
    "colour": ["red", "blue", None],
    "count": [3, 1, None],
    "ripe": [True, None, False],
    "day": [date(1970, 1, 2), None, date(2024, 2, 29)],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
TEXT = [
    ["1.5", " red ", "3", "True", "1970-01-02"],
    ["?", "blue", "１", "", "NA"],
    ["4", "N/A", "", "False", "2024/2/29"],
]
FORMS = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas python strings": lambda: pd.DataFrame(COLUMNS).astype({"colour": "string[python]"}),
    "pandas arrow": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categorical": lambda: pd.DataFrame(COLUMNS).astype(
        {"colour": pd.CategoricalDtype(["red", "unused", "blue"]), "day": "datetime64[ns]"}
    ),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS),
    "polars narrow": lambda: pl.DataFrame(COLUMNS).cast(
        {
            "size": pl.Decimal(4, 1),
            "colour": pl.Enum(["red", "unused", "blue"]),
            "count": pl.UInt8,
            "day": pl.Datetime("ms"),
        }
    ),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical}),
    "arrow": lambda: pa.table(COLUMNS),
    "lists": lambda: ROWS,
    "dicts": lambda: [dict(zip(COLUMNS, row, strict=True)) for row in ROWS],
    "pandas rows": lambda: [row for _, row in pd.DataFrame(COLUMNS).iterrows()],
    "object array": lambda: pd.DataFrame(COLUMNS).convert_dtypes().to_numpy(),
    "string array": lambda: np.array(TEXT),
}


def assert_is_the_table(rows):
    assert_array_equal(rows.numbers, [[1.5, 3, 1], [np.nan, 1, np.nan], [4, np.nan, 19782]])
    assert_array_equal(rows.codes, [[1, 1], [0, BLANK], [BLANK, 0]])
    assert (rows.numbers.dtype, rows.codes.dtype) == (np.float64, np.int32)
    assert rows.numbers.flags.c_contiguous and rows.codes.flags.c_contiguous


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_encodes_alike(form):
    schema, rows = fit_encode(FORMS[form]())
    assert [c.kind for c in schema.columns] == ["number", "category", "number", "category", "date"]
    assert [c.levels for c in schema.category_columns] == [("blue", "red"), ("False", "True")]
    assert_is_the_table(rows)
    assert_is_the_table(encode(FORMS[form](), fit_encode(pl.DataFrame(COLUMNS))[0]))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frames_declared_types_win(make):
    schema, rows = fit_encode(make({"code": ["1", "NA", "?", ""]}))
    assert schema.columns[0].levels == ("1", "", "?", "NA")
    assert BLANK not in rows.codes


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, lambda c: [dict.fromkeys(c)]])
@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_row_of_blanks_has_whatever_kinds_the_model_has(make, blank):
    rows = encode(make({name: [blank] for name in COLUMNS}), fit_encode(pl.DataFrame(COLUMNS))[0])
    assert np.isnan(rows.numbers).all() and (rows.codes == BLANK).all()


def test_text_in_a_frame_is_read_as_the_models_kind_or_refused():
    schema, _ = fit_encode(pl.DataFrame({"n": [1.0], "d": [date(2020, 1, 1)]}))
    rows = encode(pd.DataFrame({"n": ["2.5", None], "d": ["1970-01-03", None]}), schema)
    assert_array_equal(rows.numbers, [[2.5, 2], [np.nan, np.nan]])
    with pytest.raises(InputError, match=r"'n' holds 'heavy'.*number"):
        encode(pd.DataFrame({"n": ["heavy"], "d": [None]}), schema)


def test_time_zones_and_durations_agree_between_libraries():
    frame = pd.DataFrame(
        {
            "at": pd.to_datetime(["1970-01-02 20:00", None]).tz_localize("Asia/Shanghai"),
            "took": pd.to_timedelta(["6h", None]),
        }
    )
    for table in (frame, pl.from_pandas(frame)):
        assert_array_equal(fit_encode(table)[1].numbers, [[1.5, 0.25], [np.nan, np.nan]])
    assert (
        fit_encode([[frame["at"][0]], [datetime(1970, 1, 2, 12)]])[1].numbers.tolist()
        == [[1.5]] * 2
    )


def test_a_stray_among_a_lists_numbers_is_a_blank_with_a_notice():
    with pytest.warns(NearbayesWarning, match=r"x1.*'未测'.*row 2"):
        schema, rows = fit_encode([[1], [Decimal("2.5")], ["未测"], ["4"]])
    assert schema.columns[0].kind == "number"
    assert_array_equal(rows.numbers[:, 0], [1, 2.5, np.nan, 4])


def test_a_lists_decimal_commas_settle_later_cells_but_never_touch_real_numbers():
    schema, _ = fit_encode([["1,5"], ["2,25"]])
    assert encode([["1,234"], [1.234]], schema).numbers.tolist() == [[1.234], [1.234]]


def test_new_rows_match_by_name_with_extra_columns_passed_over():
    schema, _ = fit_encode(pd.DataFrame({"h": [1.0], "w": [2.0], "c": ["a"]}))
    rows = encode(pd.DataFrame({"note": [[]], "C": ["z"], "w": [5], "h": [np.float32(4)]}), schema)
    assert (rows.numbers.tolist(), rows.codes.tolist()) == ([[4, 5]], [[UNSEEN]])


def test_a_frames_numbered_columns_match_by_number():
    frame = pd.DataFrame([[1.0, 2.0]])
    assert encode(frame[[1, 0]], fit_encode(frame)[0]).numbers.tolist() == [[1, 2]]


def test_an_array_of_floats_is_not_copied():
    array = np.ones((3, 2))
    assert fit_encode(array)[1].numbers is array


def test_masked_cells_are_blank():
    assert_array_equal(fit_encode(np.ma.masked_equal([[1, 9]], 9))[1].numbers, [[1, np.nan]])


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize(
    "pool",
    [
        np.arange(12),
        np.array([-5, 0, 7, 300], np.int16),
        np.array([0, 255], np.uint8),
        np.array([False, True]),
        np.array([2019, 2021, np.nan], np.float32),
        np.array([0.5, 1, np.nan]),
        np.array([2**62, 2**62 + 1]),
    ],
    ids=str,
)
def test_numbers_as_categories_get_their_own_levels(backend, monkeypatch, pool, wrap):
    monkeypatch.setattr(factors, "CHUNK_CELLS", 64)
    block = np.random.default_rng(0).choice(pool, (300, 3))
    schema, rows = fit_encode(wrap(block), categorical="all", threads=2)
    for column, cells, codes in zip(schema.columns, block.T, rows.codes.T, strict=True):
        filled = cells == cells
        assert_array_equal(codes >= 0, filled)
        texts = [str(cell).removesuffix(".0") for cell in cells[filled].tolist()]
        assert [column.levels[code] for code in codes[filled]] == texts
        assert set(column.levels) == set(texts)
    assert_array_equal(encode(wrap(block), schema, 2).codes, rows.codes)


@pytest.mark.parametrize("rare", [3, -1, 10**9, 0.5])
def test_a_rare_value_that_a_sample_misses_is_still_found(backend, rare):
    block = (np.arange(5000) % 3).reshape(-1, 1).astype(type(rare))
    schema, _ = fit_encode(block, categorical="all")
    block[1001] = rare
    assert np.flatnonzero(encode(block, schema).codes == UNSEEN).tolist() == [1001]
    assert str(rare) in fit_encode(block, categorical="all")[0].columns[0].levels


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, np.uint64, bool])
def test_an_array_finds_the_levels_that_its_cells_would_one_by_one(backend, dtype):
    schema, _ = fit_encode(
        pl.DataFrame({"a": ["007", "07", "-3", "x"], "b": ["TRUE", "2.0", "9", "0"]})
    )
    pool = np.arange(0 if dtype is np.uint64 else -6, 13).astype(dtype)
    if pool.dtype.kind == "f":
        pool = np.append(pool, dtype([0.5, -0.0, np.nan, 1e30, -1e30]))
    block = np.random.default_rng(0).choice(pool, (6000, 2))
    expected = [
        [BLANK if cell != cell else column.matcher.code(cell) for cell in cells]
        for column, cells in zip(schema.columns, block.T.tolist(), strict=True)
    ]
    assert encode(block, schema).codes.T.tolist() == expected


def test_equal_strings_are_one_level_whether_or_not_they_are_one_object():
    cells = ["red", None, "blue", np.nan] * 300 + ["".join("red"), pd.NA]
    schema, rows = fit_encode(pd.DataFrame({"colour": cells}, dtype=object))
    assert schema.columns[0].levels == ("blue", "red")
    assert rows.codes[:, 0].tolist() == [1, BLANK, 0, BLANK] * 300 + [1, BLANK]


def test_fifty_thousand_levels_stay_one_column():
    _, rows = fit_encode(pl.DataFrame({"town": [f"t{n}" for n in range(50_000)]}))
    assert (rows.codes.shape, rows.levels) == ((50_000, 1), (50_000,))


def test_a_later_batch_adds_levels_in_order():
    old, _ = fit_encode([["b"], ["d"]])
    new, rows = partial_fit_encode([["a"], ["B"], ["d"]], old)
    assert new.columns[0].levels == ("B", "a", "b", "d")
    assert rows.codes[:, 0].tolist() == [1, 0, 3]
    assert level_maps(old, new)[0].tolist() == [2, 3]


def test_infinity_is_found_in_any_chunk(monkeypatch):
    monkeypatch.setattr(factors, "CHUNK_CELLS", 8)
    array = np.zeros((50, 20))
    array[49, 1] = -np.inf
    with pytest.raises(InputError, match="Row 49 of column 'x2' is infinity"):
        fit_encode(array)
