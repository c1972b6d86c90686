"""The dispatcher between a kernel and its NumPy twin."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from nearbayes import kernels

DECORATORS = ("dispatch", "kernels.dispatch")


@pytest.fixture
def module(monkeypatch):
    module = SimpleNamespace(scale=lambda value, factor=2: ("kernel", value * factor), FACTOR=3)
    monkeypatch.setitem(sys.modules, "nearbayes.kernels.example", module)
    return module


def numpy_twin(value, factor=2):
    return "numpy", value * factor


def test_the_backend_chooses_between_twin_and_kernel(module):
    scale = kernels.dispatch("example.scale")(numpy_twin)
    assert scale(kernels.NUMPY, 4, factor=5) == ("numpy", 20)
    assert scale(kernels.NUMBA, 4, factor=5) == ("kernel", 20)


def test_an_adapter_gets_its_target_and_runs_only_on_numba(module):
    by_kernel = kernels.dispatch("example.scale")(numpy_twin)
    by_kernel.adapter(lambda kernel, value: kernel(value, 10))
    by_module = kernels.dispatch("example")(numpy_twin)
    by_module.adapter(lambda module, value: module.scale(value, module.FACTOR))
    assert by_kernel(kernels.NUMBA, 4) == ("kernel", 40)
    assert by_module(kernels.NUMBA, 4) == ("kernel", 12)
    assert by_module(kernels.NUMPY, 4) == ("numpy", 8)


def test_a_backend_cannot_be_mistaken_for_a_flag():
    with pytest.raises(TypeError, match="compiled"):
        bool(kernels.NUMPY)


@pytest.mark.slow
def test_numpy_answers_without_importing_numba():
    script = """
import sys
from nearbayes import kernels

DECORATORS = ("dispatch", "kernels.dispatch")
twin = kernels.dispatch("duplicates.link_duplicates")(lambda: "numpy")
assert twin(kernels.choose_backend(1e-3)) == "numpy"
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_every_target_exists():
    """Targets are strings, which no type checker follows."""
    targets = []
    for path in Path(kernels.__file__).parents[1].rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in DECORATORS:
                targets.append(ast.literal_eval(node.args[0]))
    assert targets
    for target in targets:
        module_name, _, kernel_name = target.partition(".")
        module = import_module(f"nearbayes.kernels.{module_name}")
        assert not kernel_name or hasattr(module, kernel_name), target
