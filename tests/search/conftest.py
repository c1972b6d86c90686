import math

import pytest

from nearbayes import kernels


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", 0)


@pytest.fixture
def eager_tree(monkeypatch):
    """Wherever the kernels are allowed, even wide rows get their tree without waiting."""
    monkeypatch.setattr("nearbayes.search.index._MIN_SECONDS_TO_DEFER", math.inf)
