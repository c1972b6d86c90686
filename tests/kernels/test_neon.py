"""The instructions that LLVM emits for ARM. It cross-compiles, so any machine can check them."""

import re
from collections import Counter

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from nearbayes.kernels import cache, neon, processor

LINUX = "aarch64-unknown-linux-gnu"
MAC = "arm64-apple-darwin23.0.0"
REGISTER = ir.VectorType(ir.IntType(32), 4)


def instructions(build, features, triple=LINUX, cpu="generic"):
    """Those of a kernel that calls `build` in an inlined helper.

    As in Numba, the target machine is told of no dot products.
    """
    module = ir.Module()
    module.triple = triple
    signature = ir.FunctionType(REGISTER, [REGISTER] * 3)
    helper = ir.Function(module, signature, "helper")
    helper.linkage = "internal"
    helper.attributes.add("alwaysinline")
    builder = ir.IRBuilder(helper.append_basic_block())
    builder.ret(build(features, builder, *helper.args))
    kernel = ir.Function(module, signature, "kernel")
    builder = ir.IRBuilder(kernel.append_basic_block())
    builder.ret(builder.call(helper, kernel.args))

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu)
    except RuntimeError:
        pytest.skip("this llvmlite was built without the AArch64 target")
    parsed = llvm.parse_assembly(str(module))
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(parsed, passes)
    names = re.findall(r"^\t([a-z]\w*)", machine.emit_assembly(parsed), re.MULTILINE)
    return Counter(name for name in names if name not in ("b", "ret", "mov", "movi"))


@pytest.mark.parametrize(
    ("triple", "cpu"), [(LINUX, "generic"), (LINUX, "neoverse-n1"), (MAC, "apple-m1")]
)
@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (neon.add_dots, "sdot"),
        (neon.subtract_minima, "smin sdot"),
        (neon.add_squared_differences, "sabd udot"),
    ],
)
def test_a_processor_with_dot_products_uses_them(build, expected, triple, cpu):
    assert instructions(build, ["", "+dotprod"], triple, cpu) == Counter(expected.split())


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (neon.add_dots, "smull smull2 addp sadalp"),
        (neon.subtract_minima, "smin saddlp saddlp sub"),
        (neon.add_squared_differences, "sabd umull umull2 uaddlp uaddlp addp add"),
    ],
)
def test_a_processor_without_them_widens_the_bytes(build, expected):
    assert instructions(build, ["+neon"], cpu="cortex-a72") == Counter(expected.split())


def pretend(monkeypatch, triple, numpy_finds_dotprod):
    monkeypatch.setattr(llvm, "get_process_triple", lambda: triple)
    monkeypatch.setitem(processor.__cpu_features__, "ASIMDDP", numpy_finds_dotprod)


@pytest.mark.parametrize(
    ("triple", "numpy_finds_dotprod", "expected"),
    [
        (LINUX, True, True),
        (LINUX, False, False),
        (MAC, False, True),
        ("x86_64-apple-darwin23.0.0", False, False),
        ("armv8l-unknown-linux-gnueabihf", True, False),
    ],
)
def test_dot_products_are_found_without_llvm(monkeypatch, triple, numpy_finds_dotprod, expected):
    pretend(monkeypatch, triple, numpy_finds_dotprod)
    assert processor.has_dotprod() == expected


@pytest.mark.parametrize(
    ("variables", "n_keys"),
    [({}, 2), ({"NUMBA_CPU_NAME": "generic"}, 1), ({"NUMBA_CPU_FEATURES": "+neon"}, 1)],
)
def test_dot_products_are_in_the_cache_key_unless_the_user_chose(monkeypatch, variables, n_keys):
    monkeypatch.delenv("NUMBA_CPU_NAME", raising=False)
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    keys = set()
    for numpy_finds_dotprod in (False, True):
        pretend(monkeypatch, LINUX, numpy_finds_dotprod)
        keys.add(cache._machine_key())
    assert len(keys) == n_keys
