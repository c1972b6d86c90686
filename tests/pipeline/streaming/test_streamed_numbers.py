"""A numeric target in batches and in Dask gives the answers that it does in memory."""

from unittest.mock import patch

import dask.dataframe as dd
import pandas as pd
import pytest
from locations import EXAMPLES
from polars.testing import assert_frame_equal

import nearbayes.dask
from nearbayes import InputError, KNNRegressor, ScorecardRegressor
from nearbayes.io.formats import delimited
from nearbayes.io.scan import TableScan
from nearbayes.pipeline import resources

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]
HOUSES = pd.read_csv(EXAMPLES / "houses.csv").drop(columns="listing")[:400]


def test_a_file_that_is_never_held_whole(run, monkeypatch, on_cluster):
    HOUSES.to_csv("houses.csv", index=False)
    fit = "fit houses.csv --model scorecard --coverage 0.8"
    run(f"{fit} -o whole")
    expected = run("predict whole houses.csv").frame
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 4000)
    monkeypatch.delattr(TableScan, "read_all")
    run(f"{fit} -o parts")
    assert_frame_equal(run(f"predict parts houses.csv {on_cluster}").frame, expected, rel_tol=1e-9)


def test_partitions(client, tmp_path):
    table = HOUSES.assign(price=HOUSES["price"].mask(HOUSES.index % 50 == 0))
    X = table.drop(columns="price")
    expected = ScorecardRegressor(coverage=0.8).fit(X, table["price"]).assess(X)
    parts = dd.from_pandas(table, 3)
    features = parts.drop(columns="price")
    with client.as_current():
        model = nearbayes.dask.fit(ScorecardRegressor(coverage=0.8), features, parts["price"])
        with pytest.raises(InputError, match="only from a table that is in memory"):
            nearbayes.dask.fit(KNNRegressor(), features, parts["price"], path=tmp_path / "model")
        found = nearbayes.dask.predict(model, features).compute()
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9)
    with pytest.raises(InputError, match="needs classes"):
        nearbayes.dask.predict(model, features, probabilities=True)


@pytest.mark.parametrize("target", ["price", "garden"])
def test_coverage_learns_the_task_from_the_one_scan(run, monkeypatch, target):
    """Intervals stream, and prediction sets are then fitted in memory."""
    HOUSES[:60].to_csv("houses.csv", index=False)
    fit = f"fit houses.csv --model scorecard --max-order 1 --coverage 0.8 --target {target}"
    run(f"{fit} -o whole")
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    with patch.object(
        TableScan, "_first_pass", autospec=True, side_effect=TableScan._first_pass
    ) as first_pass:
        notices = run(f"{fit} -o parts").err
    assert first_pass.call_count == 1
    assert ("--coverage cannot stream" in notices) == (target == "garden")
    expected = run("predict whole houses.csv").frame
    assert_frame_equal(run("predict parts houses.csv").frame, expected, rel_tol=1e-9)
