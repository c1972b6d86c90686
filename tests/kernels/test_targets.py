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
# Named in full, so that renaming one is an error here.
TESTS = [
    "search/test_exactness.py::test_both_engines_give_the_oracles_answer_and_the_same_bits",
    "search/test_exactness.py::test_rows_that_quantization_rounds_the_wrong_way_are_still_found",
    "search/test_exactness.py::test_wide_codes_neither_overflow_nor_lose_deferred_candidates",
    "search/test_filters.py::test_pca_loses_no_row",
    "search/test_filters.py::test_pca_takes_weights_and_leaves_blanks_to_the_unprojected_tree",
    "search/test_filters.py::test_rounding_moves_a_projected_distance_by_no_more_than_its_bound",
    "search/test_filters.py::test_blanks_and_far_values_lose_no_row",
    "text/test_index.py::test_the_matches_are_the_k_nearest_and_their_ties",
    "models/knn/test_model.py::test_probabilities_neighbors_and_voters_match_the_oracle",
    "models/bayes/test_oracle.py::test_settings_and_weights_against_the_oracle",
]


@pytest.mark.parametrize("target", TARGETS)
def test_answers_equal_the_oracles(target):
    host = llvmlite.binding.get_host_cpu_features()
    if not all(host.get(feature[1:]) for feature in TARGETS[target].split(",") if feature):
        pytest.skip(f"this processor cannot run {target}")
    folder = Path(__file__).parents[1]
    command = [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", "-k", "not numpy"]
    result = subprocess.run(
        [*command, *(folder / test for test in TESTS)],
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": TARGETS[target]},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
