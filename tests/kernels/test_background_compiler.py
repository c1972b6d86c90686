"""How many compilers start, and which of them outlive the program."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="needs fork and file locks"),
]

# A compiler that never finishes. It holds a lock on a file named for it while it lives.
ENDLESS_JOB = """
import fcntl, os, sys, time, types
if any("--quiet" in argument for argument in sys.orig_argv):
    mark = open(f"started/{os.getpid()}", "w")
    fcntl.flock(mark, fcntl.LOCK_EX)
    module = sys.modules["nearbayes.compiling"] = types.ModuleType("compiling")
    module.compile_kernels = lambda: time.sleep(120)
"""
WORK = """
import multiprocessing, os, signal, sys, time
from nearbayes import kernels

def work(wait=True):
    for _ in range(9):
        kernels.choose_backend(0.1)
    while wait and not os.listdir("started"):
        time.sleep(0.01)
    time.sleep(0.5)  # for any second compiler to show itself
"""
POOL = """
with multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(work, [{wait}] * 4, chunksize=1)
"""
COMMAND = """
from nearbayes.cli import main, model_file
model_file.run_show = lambda args: work()
main(["show", "model", *sys.argv[1:]])
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(ENDLESS_JOB)
    (tmp_path / "file").touch()
    for name in ("started", "tmp"):
        (tmp_path / name).mkdir()

    def run(script, *arguments, cache="cache"):
        settings = {
            "NUMBA_CACHE_DIR": str(tmp_path / cache),
            "NEARBAYES_BACKGROUND_COMPILE": "",
            "TMPDIR": str(tmp_path / "tmp"),
            "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
        }
        command = [sys.executable, "-c", WORK + script, *arguments]
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 100}
        return subprocess.run(command, env=os.environ | settings, **options).stderr

    yield run
    for mark in filter(is_alive, (tmp_path / "started").iterdir()):
        os.kill(int(mark.name), signal.SIGKILL)


def is_alive(mark):
    import fcntl

    with mark.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize(
    ("script", "cache", "compilers"),
    [
        ("work()", "cache", 1),
        ("work()", "file", 1),
        ("work(); os.kill(os.getpid(), signal.SIGKILL)", "file", 1),
        (POOL.format(wait=True), "cache", 1),
        (POOL.format(wait=False), "file", 0),
    ],
    ids=["plain", "read-only", "killed", "pool", "read-only pool"],
)
def test_a_library_leaves_nothing_behind(python, tmp_path, script, cache, compilers):
    assert python(script, cache=cache) == ""
    marks = list((tmp_path / "started").iterdir())
    assert len(marks) == compilers
    for _ in range(1000):
        if not any(map(is_alive, marks)):
            break
        time.sleep(0.02)
    assert not any(map(is_alive, marks))
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("options", [[], ["-q"]])
def test_a_command_starts_one_and_says_so(python, tmp_path, options):
    said = python(COMMAND, *options)
    (mark,) = (tmp_path / "started").iterdir()
    assert is_alive(mark)
    assert (f"in the background (process {mark.name})" in said) == (not options)
