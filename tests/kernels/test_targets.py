"""The kernels, built for every narrower processor that this one can stand in for."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import pytest

pytestmark = pytest.mark.slow

AVX2 = "+sse4.2,+avx,+avx2,+fma,+bmi,+bmi2"
AVX512 = AVX2 + ",+avx512f,+avx512vl,+avx512bw,+avx512dq"
TARGETS = {
    "generic": "",
    "avx2": AVX2,
    "avx-vnni": AVX2 + ",+avxvnni",
    "avx-512": AVX512,
}
SUITES = [
    "search/test_exactness.py",
    "search/test_filters.py",
    "models/knn/test_model.py",
    "models/bayes/test_promise.py",
]
CHOSEN = (
    "both_engines or principal or (numba and (grid or far_values or evidence or weights_against))"
)


@pytest.mark.parametrize("target", TARGETS)
def test_answers_equal_the_oracles(target):
    host = llvmlite.binding.get_host_cpu_features()
    if not all(host.get(feature[1:]) for feature in TARGETS[target].split(",") if feature):
        pytest.skip(f"this processor cannot run {target}")
    tests = Path(__file__).parents[1]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-xq",
        "-p",
        "no:cacheprovider",
        "-k",
        CHOSEN,
    ]
    result = subprocess.run(
        [*command, *(tests / suite for suite in SUITES)],
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": TARGETS[target]},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
