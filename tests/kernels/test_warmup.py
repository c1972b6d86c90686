"""Who waits for the kernels, and how they become ready without anyone waiting."""

import json
import os
import pkgutil
import subprocess
import sys
import textwrap
from importlib import import_module
from unittest.mock import Mock

import pytest

from nearbayes import kernels
from nearbayes.kernels import cache, jit, warmup

pytestmark = pytest.mark.slow


@pytest.fixture
def start(monkeypatch):
    """A new process, in which the start of the background work is only noted."""
    monkeypatch.setattr(kernels, "_total_numpy_seconds", 0)
    monkeypatch.setattr(kernels, "_compiled_in_foreground", False)
    monkeypatch.setattr(warmup, "is_warm", False)
    monkeypatch.setattr(warmup, "start", Mock())
    return warmup.start


@pytest.mark.parametrize("cached", [False, True])
def test_small_jobs_never_wait_however_many(start, monkeypatch, cached):
    monkeypatch.setattr(cache, "complete_folder", lambda: cached)
    assert not kernels.choose_backend(0.3).compiled and not start.called
    assert not any(kernels.choose_backend(0.3).compiled for _ in range(1000)) and start.called
    warmup.load()
    assert kernels.choose_backend(0).compiled


def test_a_job_waits_only_if_it_still_finishes_sooner(start, monkeypatch):
    monkeypatch.setattr(cache, "complete_folder", lambda: None)
    answers = [kernels.choose_backend(seconds).compiled for seconds in (3, 3, 3, 3, 60, 3, 0.01)]
    assert answers == [False, False, False, False, True, True, False]


def test_cached_kernels_are_worth_a_short_wait(start, monkeypatch):
    monkeypatch.setattr(cache, "complete_folder", lambda: True)
    assert (
        kernels.choose_backend(1).compiled
        and kernels.choose_backend(0).compiled
        and not start.called
    )


@pytest.mark.parametrize("cached", [False, True])
def test_long_work_that_is_announced_waits_for_loading_but_not_compiling(
    start, monkeypatch, cached
):
    monkeypatch.setattr(cache, "complete_folder", lambda: cached)
    kernels.expect(0.4)
    assert not kernels.choose_backend(0.2).compiled and not start.called
    kernels.expect(1000)
    assert start.called != cached
    assert kernels.choose_backend(0.001).compiled == cached


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script), *arguments]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_compiling_ahead_forgets_no_kernel():
    """A new kernel needs a job that calls it in `nearbayes.compiling`."""
    script = """
        import sys
        from nearbayes.cli import main
        main(["compile", "--json"])
        for name, module in list(sys.modules.items()):
            for key, value in vars(module).items() if name.startswith("nearbayes.kernels.") else ():
                print(f"{name}.{key}" if getattr(value, "signatures", None) else "", end=" ")
    """
    printed, _, compiled = python(script).rpartition("}")
    modules = [
        import_module(module.name)
        for module in pkgutil.walk_packages(kernels.__path__, "nearbayes.kernels.")
    ]
    declared = {
        f"{module.__name__}.{name}"
        for module in modules
        for name, value in vars(module).items()
        if isinstance(getattr(value, "_cache", None), jit._DiskCache)
    }
    assert len(declared) > 20 and declared - set(compiled.split()) == set()
    assert json.loads(printed + "}")["folder"] == str(cache.complete_folder())


# In place of the half minute of real jobs, so that only the machinery around them runs.
QUICK_JOBS = """
import sys
if any("--quiet" in argument for argument in sys.orig_argv):
    from nearbayes import compiling
    compiling._JOBS = ()
"""
SMALL_CALLS = """
    import os, sys, time
    from nearbayes import kernels
    from nearbayes.kernels import cache

    def call_until_warm():
        while not kernels.choose_backend(0.1).compiled:
            time.sleep(0.01)

    for _ in range(9):
        assert not kernels.choose_backend(0.1).compiled
    if hasattr(os, "fork"):
        if not (child := os.fork()):
            call_until_warm()
            os._exit(0)
    call_until_warm()
    assert not hasattr(os, "fork") or os.waitpid(child, 0)[1] == 0
    print(cache.complete_folder())
"""


@pytest.mark.parametrize("writable", [True, False])
def test_another_process_compiles_while_small_calls_go_on(tmp_path, writable):
    (tmp_path / "sitecustomize.py").write_text(QUICK_JOBS)
    (tmp_path / "file").touch()
    root = tmp_path / ("cache" if writable else "file")
    script = SMALL_CALLS if writable else SMALL_CALLS.replace('"fork"', '"no_fork"')
    folder = python(
        script,
        NUMBA_CACHE_DIR=str(root),
        NEARBAYES_BACKGROUND_COMPILE="",
        PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]),
    ).strip()
    assert folder.startswith(str(root)) == os.path.isdir(folder) == writable  # noqa: PTH112


def test_it_can_be_told_to_start_no_process(start, monkeypatch):
    monkeypatch.setattr(cache, "complete_folder", lambda: None)
    monkeypatch.setattr(subprocess, "Popen", Mock(side_effect=AssertionError))
    warmup._warm_up()
    assert not warmup.is_warm
