import pytest
from commands import run_command

from nearbayes.pipeline.cluster import started


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback, started as --workers starts them."""
    with started(2, threads=1) as cluster:
        yield cluster.client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, 30)
    return f"--scheduler {client.scheduler.address}"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        return run_command(capsys, command.split(), status)

    return run
