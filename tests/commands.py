"""Running a command in the test's own process."""

import csv
import io
import json
from typing import NamedTuple

import polars as pl

from nearbayes.cli import main


class Result(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def records(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def frame(self):
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)

    @property
    def notices(self):
        return [line for line in self.err.splitlines() if line.startswith("Notice")]


def run_command(capsys, arguments, status):
    ended = main(arguments)
    result = Result(*capsys.readouterr())
    assert ended == status, result.err
    return result
