import functools
import importlib.util
import os
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from nearbayes.kernels import cache, jit

pytestmark = pytest.mark.slow


@pytest.fixture
def double(tmp_path, monkeypatch):
    """Runs a small kernel as a new process would, and tells whether it came from the cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "small.py").write_text("def double(x):\n    return 2 * x\n")
    spec = importlib.util.spec_from_file_location("small", tmp_path / "small.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, "small", module)

    def run():
        for name in ("folders", "writable_folder"):
            monkeypatch.setattr(cache, name, functools.cache(getattr(cache, name).__wrapped__))
        monkeypatch.setattr(cache, "_failed_writes", set())
        kernel = jit.kernel(module.double)
        assert kernel(4) == 8
        return bool(kernel.stats.cache_hits)

    return run


def refuse_writing(monkeypatch):
    monkeypatch.setattr(cache.tempfile, "TemporaryFile", Mock(side_effect=PermissionError))


def test_a_change_in_any_kernel_file_empties_the_cache(double, monkeypatch, tmp_path):
    assert [double(), double()] == [False, True]
    monkeypatch.setattr(cache, "_code_key", lambda: "upgraded")
    assert [double(), double()] == [False, True]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_each_processor_keeps_its_own(double, monkeypatch):
    double()
    cache.mark_complete()
    with monkeypatch.context() as patch:
        patch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "another")
        patch.setattr(jit, "dumps", lambda compiled: b"for another")
        assert not double() and not cache.complete_folder()
    assert double() and cache.complete_folder()


def test_after_a_failed_write_the_cache_is_not_complete(double, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", Mock(side_effect=OSError(28, "No space left")))
        double()
    cache.mark_complete()
    assert not cache.complete_folder() and not os.listdir(cache.writable_folder())  # noqa: PTH208
    assert [double(), double()] == [False, True]


def test_a_truncated_file_is_replaced(double, tmp_path):
    double()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:40])
    assert [double(), double()] == [False, True]


def test_with_no_writable_folder_kernels_still_run(double, monkeypatch):
    refuse_writing(monkeypatch)
    assert [double(), double()] == [False, False]


def test_a_folder_that_became_read_only_is_still_read(double, monkeypatch):
    double()
    refuse_writing(monkeypatch)
    assert double()
