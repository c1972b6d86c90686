"""What this processor can run. This module does not import Numba."""

from contextlib import suppress

import llvmlite.binding as llvm
from numpy._core._multiarray_umath import __cpu_features__


def is_aarch64() -> bool:
    return llvm.get_process_triple().startswith(("aarch64", "arm64"))


def has_dotprod() -> bool:
    """Whether this is an ARM processor with NEON's dot-product instructions.

    LLVM does not say. It lists no features on macOS, and leaves this one out on Linux, where it
    also calls a processor that it does not know "generic". NumPy asks the operating system, and
    every ARM Mac has them.
    """
    is_mac = "apple" in llvm.get_process_triple()
    return is_aarch64() and (is_mac or __cpu_features__["ASIMDDP"])


def host_features() -> str:
    """The features in LLVM's notation, such as "+neon,+crc,+dotprod"."""
    features = []
    with suppress(RuntimeError):  # LLVM cannot tell on every system.
        features = llvm.get_host_cpu_features().flatten().split(",")
    if has_dotprod():
        features.append("+dotprod")
    return ",".join(features)
