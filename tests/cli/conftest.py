import shutil
import sys

import pytest
from commands import run_command
from locations import EXAMPLES

from nearbayes import kernels


@pytest.fixture
def run(capsys, monkeypatch, tmp_path, cases):
    """Run a command in this process, in a folder that holds the examples and the cases."""
    for folder in (EXAMPLES, cases):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kernels, "LOADING_SECONDS", float("inf"))  # As in a short process.
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")  # So that what --threads sets is undone.

    def run(command, *more, status=0, columns=None):
        """With `columns`, standard output is a terminal of that width."""
        with monkeypatch.context() as patch:
            if columns:
                patch.setattr(sys.stdout, "isatty", lambda: True)
                patch.setenv("COLUMNS", str(columns))
                patch.setenv("NO_COLOR", "1")
            return run_command(capsys, [*command.split(), *map(str, more)], status)

    return run
