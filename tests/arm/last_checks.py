"""What `make test-arm` checks after the other tests. Its name keeps it out of an ordinary run."""

import pickle
import pkgutil
from importlib import import_module

import numpy as np

from nearbayes import kernels
from nearbayes.kernels import cache
from nearbayes.kernels.simd import LANES, TILE

# For each instruction: the bits that are not register numbers, and their value.
ENCODINGS = {
    "sdot": (0xFFE0FC00, 0x4E809400),
    "udot": (0xFFE0FC00, 0x6E809400),
    "smull": (0xBFE0FC00, 0x0E20C000),  # of either half
    "sadalp": (0xFFFFFC00, 0x4E606800),
}
SUMS_IN_A_TILE = TILE * LANES // 4  # in registers


def count_in_search(instruction):
    """In the machine code of the main loop, as it was saved in the cache."""
    (path,) = cache.writable_folder().glob("search.traversal.search_filtered.*.nbc")
    _, _, (object_file, _) = pickle.loads(path.read_bytes())[0]
    words = np.frombuffer(object_file, "<u4", len(object_file) // 4)
    mask, value = ENCODINGS[instruction]
    return np.count_nonzero(words & mask == value)


def test_the_search_uses_dot_products():
    assert count_in_search("sdot") >= 2 * SUMS_IN_A_TILE  # Euclidean and Manhattan
    assert count_in_search("udot") > 0
    assert count_in_search("smull") == 0


def test_the_search_widens_its_bytes():
    assert count_in_search("smull") >= 2 * SUMS_IN_A_TILE
    assert count_in_search("sadalp") >= SUMS_IN_A_TILE
    assert count_in_search("sdot") == 0


def test_every_kernel_ran():
    """A kernel is compiled or loaded only by a call, so this fails if a twin stood in for one."""
    n_versions = {}
    for module in pkgutil.walk_packages(kernels.__path__, "nearbayes.kernels."):
        for value in vars(import_module(module.name)).values():
            if getattr(value, "targetoptions", {}).get("nogil"):
                n_versions[f"{value.__module__}.{value.__name__}"] = len(value.overloads)
    assert n_versions
    assert [name for name, count in n_versions.items() if not count] == []
