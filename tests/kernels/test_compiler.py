import importlib.util
import sys
from unittest.mock import Mock

import numba
import pytest
from numba.core import caching

from nearbayes.kernels import compiler


@pytest.fixture
def double(tmp_path, monkeypatch):
    """Runs a small kernel as a new process would, and tells whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "small.py").write_text("def double(x):\n    return 2 * x\n")
    spec = importlib.util.spec_from_file_location("small", tmp_path / "small.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, "small", module)

    def run():
        kernel = compiler.kernel(module.double)
        assert kernel(4) == 8
        return bool(kernel.stats.cache_hits)

    return run


def test_a_change_in_any_kernel_file_empties_the_cache(double, monkeypatch):
    assert [double(), double()] == [False, True]
    monkeypatch.setattr(compiler, "_DIGEST", "upgraded")
    assert [double(), double()] == [False, True]


def test_a_failed_write_after_an_upgrade_leaves_no_old_code_in_use(double, monkeypatch):
    double()
    monkeypatch.setattr(compiler, "_DIGEST", "upgraded")
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "dumps", Mock(side_effect=OSError(28, "No space left on device")))
        double()
    assert [double(), double()] == [False, True]


def test_a_truncated_cache_file_is_replaced(double, tmp_path):
    double()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:40])
    assert [double(), double()] == [False, True]


def test_with_no_writable_folder_kernels_still_run(double, monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert [double(), double()] == [False, False]
