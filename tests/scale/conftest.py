import io
import json
from typing import NamedTuple

import polars as pl
import pytest

from nearbayes.cli import main
from nearbayes.scale.cluster import started


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback, started as --workers starts them."""
    with started(2, threads=1) as cluster:
        yield cluster.client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, 30)
    return f"--scheduler {client.scheduler.address}"


class Result(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def frame(self):
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)

    @property
    def notices(self):
        return [line for line in self.err.splitlines() if line.startswith("Notice")]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        ended = main(command.split())
        result = Result(*capsys.readouterr())
        assert ended == status, result.err
        return result

    return run
