"""The commands on two worker processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from scale_tables import assert_same_model, mixed, new_rows, rounded, write_parts

import nearbayes
from nearbayes import charts
from nearbayes.io.scan import TableScan
from nearbayes.models.knn.shards import ShardFile
from nearbayes.pipeline import cluster
from nearbayes.pipeline.cluster import Cluster

pytestmark = pytest.mark.slow

CUTS = {"one": [], "ragged": [3, 3, 4, 700, 1350], "many": list(range(100, 1500, 100))}


@pytest.mark.parametrize(
    ("options", "cuts"),
    [
        ("--model bayes", "many"),
        ("--family bins", "ragged"),
        ("--family kde", "one"),
        ("-k 1", "many"),
        ("-k 7 --weights distance --scale standard", "ragged"),
        ("-k 40 --metric manhattan --scale none --class-weight balanced", "many"),
        ("-k auto", "ragged"),
        ("-k 4", "one"),
    ],
)
def test_any_partitioning_gives_the_single_machine_model(run, on_cluster, options, cuts):
    table = mixed(1500)
    table.write_csv("rows.csv")
    write_parts(table, Path("parts"), CUTS[cuts], "parquet" if cuts == "ragged" else "csv")
    run(f"fit rows.csv {options} -o whole.nb")
    run(f"fit parts {options} -o parts.nb {on_cluster}")
    assert_same_model(run, "whole.nb", "parts.nb", on_cluster)


@pytest.mark.parametrize("model", ["bayes", "knn", "auto"])
def test_predictions_keep_their_order(run, on_cluster, model):
    mixed(300).write_csv("rows.csv")
    write_parts(new_rows(700), Path("new"), [20, 500])
    run(f"fit rows.csv --model {model} -o m.nb")
    assert run(f"predict m.nb new {on_cluster}").out == run("predict m.nb new").out


@pytest.fixture
def new_parts(run):
    """With a word among numbers, a formula and a row of totals, each of which gives a notice."""
    mixed(300).write_csv("rows.csv")
    run("fit rows.csv -k 3 -o m.nb")
    write_parts(new_rows(700), Path("new"), [20, 20, 100, 300, 500])
    for number in (0, 4):
        with Path(f"new/part-{number}.csv").open("a") as part:
            part.write("1,oops,1,=red,north\nTotal,1,2,,\n")


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_workers_read_their_own_parts_if_they_can(
    run, on_cluster, new_parts, monkeypatch, output, shared
):
    def predicted(where):
        said = run(f"predict m.nb new --novelty -o {output} {where}").err
        read = pl.read_csv if output == "out.csv" else pl.read_parquet
        return said, read(output).rows(), sorted(Path().iterdir())

    expected = predicted("")
    if shared:
        monkeypatch.delattr(TableScan, "_parse")
    else:
        monkeypatch.setattr(Cluster, "shares", lambda self, paths: False)
    assert predicted(on_cluster) == expected


@pytest.mark.parametrize("where", ["here", "on workers", "for workers"])
def test_a_folder_of_answers_has_a_part_for_each(run, on_cluster, new_parts, monkeypatch, where):
    said = run("predict m.nb new -o out.csv").err
    if where == "on workers":
        monkeypatch.delattr(TableScan, "_parse")
    else:
        monkeypatch.setattr(Cluster, "shares", lambda self, paths: False)
    command = f"predict m.nb new -o out/ {'' if where == 'here' else on_cluster}"
    assert run(command).err == said.replace("out.csv", "out/")
    parts = [path.read_text("utf-8-sig").splitlines() for path in sorted(Path("out").iterdir())]
    header, *rows = Path("out.csv").read_text("utf-8-sig").splitlines()
    assert [part[0] for part in parts] == [header] * 5
    assert [row for part in parts for row in part[1:]] == rows
    assert "not an empty folder" in run(command, status=2).err


def test_a_failure_leaves_no_folder_of_answers(run, on_cluster, new_parts):
    with Path("new/part-5.csv").open("a") as part:
        part.write("1,inf,1,red,north\n")
    before = sorted(Path().iterdir())
    for output in ("out/", "out.csv"):
        assert "infinite" in run(f"predict m.nb new -o {output} {on_cluster}", status=2).err
        assert sorted(Path().iterdir()) == before


def test_workers_share_only_the_very_files(client, tmp_path, monkeypatch):
    (file := tmp_path / "part.csv").write_text("a\n")
    assert Cluster(client).shares([file, tmp_path])
    assert not Cluster(client).shares([tmp_path / "absent.csv"])
    monkeypatch.setattr(Path, "stat", lambda path, **_: os.stat(__file__))  # noqa: PTH116
    assert not Cluster(client).shares([file])


@pytest.mark.parametrize("options", ["--model bayes", "--model knn,bayes"])
def test_evaluate_gives_the_single_machine_scores(run, on_cluster, options):
    write_parts(mixed(500), Path("parts"), [100, 460])
    command = f"evaluate parts {options} --folds 3 --json"
    assert run(f"{command} {on_cluster}").json == rounded(run(command).json)


def test_workers_report_notices_and_mistakes_by_name(run, on_cluster):
    write_parts(mixed(300), Path("parts"), [100, 200])
    with Path("parts/part-1.csv").open("a") as part:
        part.write("Total,1,2,,,\n")
    command = f"fit parts -k 3 -o m.nb {on_cluster}"
    assert "part-1.csv, line 102: left out as totals" in run(command).err
    mixed(9).rename({"size": "girth"}).write_csv("parts/part-3.csv")
    assert "The columns of parts/part-3.csv differ" in run(command, status=2).err


@pytest.fixture
def shards(run, on_cluster):
    """Those of the model m.nb."""
    write_parts(mixed(300), Path("parts"), [100, 200])
    new_rows(20).write_csv("new.csv")
    run(f"fit parts -k 3 -o m.nb {on_cluster}")
    return sorted(Path("m.nb.shards").glob("*/*.npz"))


def test_a_sharded_model_opens_moves_and_copies_without_a_cluster(run, shards):
    run("fit parts -k 3 -o whole.nb")
    assert_same_model(run, "whole.nb", "m.nb")
    nearbayes.load("m.nb").save("copy.nb")
    shutil.rmtree("m.nb.shards")
    Path("moved").mkdir()
    for name in ("copy.nb", "copy.nb.shards"):
        Path(name).rename(Path("moved", name))
    sharded = nearbayes.load("moved/copy.nb")
    whole = nearbayes.load("whole.nb")
    for found, expected in zip(
        *(m.kneighbors(new_rows(20), 150) for m in (sharded, whole)), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("harm", ["missing", "cut short", "altered", "swapped"])
def test_a_harmed_shard_is_named(run, on_cluster, shards, harm):
    data = bytearray(shards[1].read_bytes())
    data[len(data) // 2] ^= 1
    shards[1].write_bytes(
        {"cut short": data[:-9], "swapped": shards[0].read_bytes()}.get(harm, data)
    )
    if harm == "missing":
        shards[1].unlink()
    for where in ("", on_cluster):
        refusal = run(f"predict m.nb new.csv -o out.csv {where}", status=2).err
        assert f"{shards[1]} {'is missing' if harm == 'missing' else 'was changed'}" in refusal
        assert not Path("out.csv").exists()


def test_a_failed_fit_keeps_the_earlier_model_and_a_good_one_replaces_it(
    run, on_cluster, shards, monkeypatch
):
    before = sorted(Path().rglob("*")), run("predict m.nb new.csv").out
    with monkeypatch.context() as patch:
        patch.setattr(
            "nearbayes.monitor.monitor.Monitor.of_stream",
            lambda *_: signal.raise_signal(signal.SIGINT),
        )
        patch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(KeyboardInterrupt):
            run(f"fit parts -k 9 -o m.nb {on_cluster}")
    assert (sorted(Path().rglob("*")), run("predict m.nb new.csv").out) == before
    run(f"fit parts -k 9 -o m.nb {on_cluster}")
    assert len(list(Path("m.nb.shards").iterdir())) == 1 and not shards[0].exists()


@pytest.mark.parametrize("victim_of", ["fit", "predict"])
def test_a_worker_killed_in_mid_task_changes_nothing(
    run, on_cluster, monkeypatch, tmp_path, victim_of
):
    write_parts(mixed(600), Path("parts"), range(50, 600, 50))
    new_rows(300).write_csv("new.csv")
    fit = f"fit parts -k 5 -o m.nb {on_cluster}"
    predict = f"predict m.nb new.csv {on_cluster}"
    run(fit)
    expected = run(predict).out
    plain_map = Cluster.map
    killed = tmp_path / "killed"
    maps = iter(range(100))

    def deadly_map(self, work, items):
        # The third map of a fit writes the shards.
        doomed = next(maps) == {"fit": 2, "predict": 0}[victim_of]

        def deadly(numbered):
            result = work(numbered[1])
            if doomed and numbered[0] == 1 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return plain_map(self, deadly, enumerate(items))

    monkeypatch.setattr(Cluster, "map", deadly_map)
    if victim_of == "fit":
        run(fit)
    assert run(predict).out == expected
    assert killed.exists()


@pytest.mark.parametrize("ending", ["ctrl-c", "failure"])
def test_an_ended_run_leaves_no_output_and_no_worker(run, tmp_path, ending):
    mixed(300).write_csv("rows.csv")
    run("fit rows.csv --model bayes -o m.nb")
    new_rows(100).write_csv("new.csv")
    with Path("new.csv").open("a") as new:  # Found only when the last of many batches is typed.
        new.write("1,1,1,red,north\n" * 600_000 + "1,inf,1,red,north\n")
    before = set(tmp_path.iterdir())
    command = [sys.executable, "-m", "nearbayes", "predict", "m.nb", "new.csv", "-o", "out.csv"]
    with subprocess.Popen(
        [*command, "--workers", "2"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        while not any(path.stat().st_size for path in tmp_path.glob(".nearbayes-*.csv")):
            assert process.poll() is None
            time.sleep(0.01)
        family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
        listening = {
            c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
        }
        if ending == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to the workers too.
        said = process.communicate(timeout=60)[1]
    assert process.returncode == {"ctrl-c": -signal.SIGINT, "failure": 2}[ending]
    assert "Traceback" not in said and "distributed" not in said
    assert listening == {"127.0.0.1"} and len(family) >= 3
    # Python's resource tracker ends only once it sees that its parent has.
    left = psutil.wait_procs(family, timeout=2)[1]
    assert not [p for p in left if p.status() != psutil.STATUS_ZOMBIE]
    assert set(tmp_path.iterdir()) == before


def test_a_scheduler_that_does_not_answer_is_reported(run, monkeypatch):
    mixed(30).write_csv("rows.csv")
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        command = f"fit rows.csv -k 1 -o m.nb --scheduler {address}"
        assert f"No Dask scheduler with workers answers at {address}" in run(command, status=2).err
        assert "Give one" in run(f"{command} --workers 2", status=2).err


def test_small_parts_share_one_pass_over_the_shards(run, shards, monkeypatch):
    write_parts(new_rows(20), Path("new"), [1, 5, 12])
    expected = run("predict m.nb new.csv").out
    loaded = []
    load = ShardFile.load
    monkeypatch.setattr(ShardFile, "load", lambda shard: loaded.append(shard) or load(shard))
    assert run("predict m.nb new").out == expected
    assert len(loaded) == len(shards)
    monkeypatch.setattr("nearbayes.pipeline.prediction_file._CELLS_PER_PASS", 20)
    assert run("predict m.nb new").out == expected
    assert len(loaded) > 2 * len(shards)


def test_a_refit_over_a_sharded_model_leaves_no_training_row_behind(run, shards):
    assert charts.error_by_k(nearbayes.load("m.nb")).axes
    run("fit parts --model bayes -o m.nb")
    assert not Path("m.nb.shards").exists()


def test_a_cluster_of_another_version_is_refused(run, on_cluster, client):
    mixed(30).write_csv("rows.csv")
    set_version = partial(
        client.run, lambda to: setattr(import_module("nearbayes"), "__version__", to)
    )
    set_version("0.0.1")
    try:
        assert "(0.0.1)" in run(f"fit rows.csv -k 1 -o m.nb {on_cluster}", status=2).err
    finally:
        set_version(nearbayes.__version__)
