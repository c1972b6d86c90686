import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import sys
import numpy as np
from nearbayes import KNNClassifier, NeighborIndex, kernels
from nearbayes.search.engines import call_every_kernel

def versions():
    return {
        name: len(value.overloads)
        for module_name, module in list(sys.modules.items())
        if module_name.startswith(("nearbayes.kernels.search.", "nearbayes.kernels.duplicates"))
        for name, value in vars(module).items()
        if getattr(value, "targetoptions", {}).get("nogil")
    }

call_every_kernel()
compiled = versions()
assert len(compiled) > 9 and set(compiled.values()) == {1}, compiled
kernels.LOADING_SECONDS = 0
random = np.random.default_rng(0)
for columns in (1, 4, 9, 40):
    for dtype in ("f4", "f8"):
        X = random.integers(0, 5, (300, columns)).astype(dtype)
        X.flags.writeable = dtype == "f4"
        blanks = np.where(X == 0, np.nan, X)
        for metric in ("euclidean", "manhattan", "cosine"):
            index = NeighborIndex(X, metric=metric)
            for queries in (X[:1], np.asfortranarray(X), blanks, X.repeat(20, axis=0)):
                index.search(queries, 3)
        words = np.c_[blanks.astype(object), random.choice(list("ab"), 300)]
        for table in (X, words, words[:, -1:]):
            KNNClassifier().fit(table, np.arange(300) % 2).predict(table)
assert versions() == compiled, versions()
"""


def test_it_calls_every_kernel_and_no_data_needs_another_version():
    environment = os.environ | {"NEARBAYES_BACKGROUND_COMPILE": "0"}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
