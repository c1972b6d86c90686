"""Mixed, tie-heavy tables with blanks, and ways to cut them into parts."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal


def mixed(rows, seed=0):
    """Few values in each column, so that tie groups are large. The last rows bring novelties."""
    rng = np.random.default_rng(seed)
    label = rng.integers(3, size=rows)
    late = np.arange(rows) >= 0.9 * rows
    frame = pl.DataFrame(
        {
            "id": np.arange(rows) + 1,
            "size": (rng.integers(4, size=rows) + label).astype(float),
            "weight": np.round(rng.normal(label, 1) * 2) / 2,
            "colour": np.where(
                late & (label == 0),
                "紫",
                np.array(["red", "green", "blue"])[label * (rng.random(rows) < 0.6)],
            ),
            "site": "north",
            "label": np.where(late & (label == 1), "10", np.array(["9", "b", "c"])[label]),
        }
    )
    blanks = {"size": 0.1, "weight": 0.1, "colour": 0.1, "label": 0.02}
    return frame.with_columns(
        frame[name].set(pl.Series(rng.random(rows) < share), None) for name, share in blanks.items()
    )


def new_rows(rows, seed=1):
    """With a value out of range, a category never seen and a row of blanks."""
    odd = {
        "id": 0,
        "size": [400.0, 1.0, None],
        "weight": [0, 0.3, None],
        "colour": ["red", "pink", None],
    }
    return pl.concat(
        [mixed(rows, seed).drop("label"), pl.DataFrame(odd, strict=False)], how="diagonal_relaxed"
    )


def write_parts(frame, folder, cuts, form="csv"):
    folder.mkdir()
    for number, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(frame)], strict=True)):
        getattr(frame[start:stop], f"write_{form}")(folder / f"part-{number}.{form}")
    return folder


def rounded(data):
    """JSON with the last digits, which the order of a sum can move, left off."""
    if isinstance(data, dict):
        return {key: rounded(value) for key, value in data.items()}
    if isinstance(data, list):
        return [rounded(value) for value in data]
    return pytest.approx(data, rel=1e-9, abs=1e-12) if isinstance(data, float) else data


def assert_same_model(run, one, other, more=""):
    """`show`, `check` and `predict`, flags included, cannot tell the two apart."""
    new_rows(150).write_csv("new.csv")
    assert run(f"show {one} --json").json == rounded(run(f"show {other} --json").json)
    new_rows(150).with_columns(pl.col("weight") + 2).write_csv("moved.csv")
    checks = [run(f"check {model} moved.csv --json", status=1).json for model in (one, other)]
    assert checks[0] == rounded(checks[1])
    expected = run(f"predict {one} new.csv --probabilities --novelty").frame
    found = run(f"predict {other} new.csv --probabilities --novelty {more}").frame
    assert expected["flags"].n_unique() > 3
    assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-12)
