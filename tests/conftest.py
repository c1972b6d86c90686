import math
import shutil
import signal
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nearbayes import kernels
from nearbayes.data.summary import moments
from nearbayes.evaluation import fold_scheduling
from nearbayes.kernels import warmup

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


# Without these, Chromium itself goes to the network as it starts.
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts background jobs with it ignored, and child processes would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def nothing_in_the_background():
    """Here kernels compile when they are called, and no work goes to another process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(warmup, "is_warm", True)
        patch.setattr(fold_scheduling, "WORKER_DELAY_SECONDS", threading.TIMEOUT_MAX)
        patch.setenv("NEARBAYES_BACKGROUND_COMPILE", "0")
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    root = Path(__file__).parents[1]
    for folder in (root / "data", root.parent / "shared" / "data"):
        if folder.is_dir():
            return folder
    pytest.skip("the public data sets are not in data/: see docs/methods/benchmarks.md")


@pytest.fixture(scope="session")
def cases():
    """Small files that other tools misread."""
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        yield launched
        launched.close()


@pytest.fixture(params=["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def backend(request, monkeypatch):
    """Run the test twice: once with the kernels forbidden, once with them forced."""
    monkeypatch.setattr(kernels, "LOADING_SECONDS", math.inf if request.param == "numpy" else 0)
    if request.param == "numba":
        monkeypatch.setattr(moments, "MAX_EXACT_CELLS", 0)
    return request.param
