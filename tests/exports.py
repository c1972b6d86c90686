"""Helpers for the tests that read and write files."""

import warnings
from contextlib import contextmanager

from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, *, target=-1, **options):
    return read_file(saved(folder, content), ReadOptions(**options), target=target)


@contextmanager
def notices():
    """A list that holds, once the block ends, the text of every warning given in it."""
    said = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield said
    said += [str(warning.message) for warning in caught]
