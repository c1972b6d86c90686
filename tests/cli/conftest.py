import csv
import io
import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from nearbayes import kernels
from nearbayes.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def records(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def run(capsys, monkeypatch, tmp_path, cases):
    """Run a command in this process, in a folder that holds the examples and the cases."""
    for folder in (Path(__file__).parents[2] / "examples", cases):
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
            result = Result(main([*command.split(), *map(str, more)]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
