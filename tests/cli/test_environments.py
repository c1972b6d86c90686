"""Signals, terminals, keyboards and Numba's settings."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nearbayes import kernels

pytestmark = pytest.mark.slow

# Waits for a line of input when the output is half written.
PAUSED = """
import os, signal, sys
from nearbayes.cli import main

def pause(descriptor):
    print("writing", flush=True)
    sys.stdin.readline()

signal.signal(getattr(signal, sys.argv[1]), getattr(signal, sys.argv[2]))
os.fsync = pause
sys.exit(main(sys.argv[3:]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("name", "action", "command", "status"),
    [
        ("SIGHUP", "SIG_DFL", "predict m iris.csv -o out/a.csv", 129),
        ("SIGQUIT", "SIG_DFL", "fit iris.csv --model bayes -o out/m", 131),
        ("SIGHUP", "SIG_IGN", "predict m iris.csv -o out/a.csv", 0),  # as under nohup
    ],
)
def test_a_signal_leaves_no_partial_file(run, name, action, command, status):
    run("fit iris.csv --model bayes -o m")
    Path("out").mkdir()
    arguments = [sys.executable, "-c", PAUSED, name, action, *command.split()]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"writing\n"
        assert any(Path("out").iterdir())
        process.send_signal(getattr(signal, name))
        process.communicate(b"\n")
    assert process.returncode == status
    assert [path.name for path in Path("out").iterdir()] == ([] if status else ["a.csv"])


@pytest.mark.parametrize("model", ["knn", "bayes", "scorecard", "auto"])
def test_without_jit_even_the_longest_jobs_run_in_numpy(run, monkeypatch, model):
    run(f"fit iris.csv --model {model} -o m")
    expected = run("predict m new_flowers.csv").out
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setattr(kernels, "LOADING_SECONDS", 0)
    assert not kernels.choose_backend(1e6).compiled
    run(f"fit iris.csv --model {model} -o m")
    assert run("predict m new_flowers.csv").out == expected


def test_without_jit_nothing_is_compiled(run, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert "nothing was compiled" in run("compile").out
    assert run("compile --json").json == {"folder": None}


def test_help_has_no_escape_codes(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("PYTHON_COLORS", "1")
    shown = run("--help").out
    assert "usage: nearbayes COMMAND" in shown
    assert "x1b" not in shown


def test_set_takes_a_full_width_equals_sign(run):
    Path("t.csv").write_text("里程,类\n" + "100,短\n200,短\n9000,长\n11000,长\n" * 3, "utf-8")
    run("fit t.csv -k 1 -o m")
    (answer,) = run("predict m --set 里程＝10000").records
    assert answer["里程"] == "10000"
    assert answer["prediction"] == "长"
