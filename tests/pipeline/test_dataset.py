"""A dataset gives the same rows in memory and streamed, with a target or without."""

from operator import add

import numpy as np
import polars as pl
import pytest

from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.design import Design
from nearbayes.io.formats import delimited
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan
from nearbayes.pipeline.audit import Auditor
from nearbayes.pipeline.dataset import Dataset, from_arrays

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

N_ROWS = 3000
SIZES = np.random.default_rng(0).normal(size=N_ROWS).round(3)
TABLE = pl.DataFrame({"id": range(N_ROWS), "size": SIZES, "colour": ["red", "blue"] * 1500})


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("target", [None, "colour"])
def test_it_is_audited_and_encoded(target, streams, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 10_000)
    TABLE.write_csv(tmp_path / "rows.csv")
    scan = TableScan(tmp_path / "rows.csv", ReadOptions(), target=target, in_memory=not streams)
    if streams:
        dataset = Dataset.of_scan(scan, Design(), Runner())
    else:
        dataset = Dataset.of_table(scan.read_all(), Design(), threads=1)

    audited = Auditor(dataset, ColumnOverrides()).audited(blank_is_level=True)
    batches = audited.map_reduce("", lambda examples: [examples], add)

    assert [column.name for column in audited.schema.left_out] == ["id"]
    assert (len(batches) > 1) == streams
    assert all((batch.target is None) == (target is None) for batch in batches)
    sizes = np.concatenate([batch.rows.numbers[:, 0] for batch in batches])
    np.testing.assert_array_equal(sizes, SIZES)


def test_arrays_need_no_target():
    dataset = from_arrays(TABLE, sample_weight=np.arange(N_ROWS) % 2)
    assert dataset.examples.target is None
    np.testing.assert_array_equal(dataset.examples.rows.numbers[:, 1], SIZES[1::2])
