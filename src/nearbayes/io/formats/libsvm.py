"""The format of libsvm and SVMlight: a label, then index:value for each number that is not 0."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.schema import SPARSE_NAME
from nearbayes.io.formats import limits
from nearbayes.io.formats.columnar import Columnar

_LINE = re.compile(rb"[-+\d.,eE]++(?:\s+qid:\d+)?((?:\s+\d+:(?:[-+\d.eE]+|nan))*+)")
_TIMES_OF_DAY = re.compile(rb"(?:\s+[0-2]?\d:[0-5]\d)*")
# A file with more columns than this, of which so few are filled, stays sparse.
_DENSE_COLUMNS, _DENSE_CELLS_A_VALUE = 1000, 10


class Libsvm(Columnar):
    TITLE, SUFFIXES = "libsvm", "libsvm svm svmlight"

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        lines = (line.partition(b"#")[0].strip() for line in start.split(b"\n", 30)[:30])
        first = list(filter(None, lines))
        found = [_LINE.fullmatch(line) for line in first[:-1] or first]  # The last may be cut.
        return all(found) and not all(_TIMES_OF_DAY.fullmatch(line[1]) for line in found if line)

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        columns = list(map(int, re.findall(rb"\s(\d{1,9}):", start)))
        width, rows = max(columns, default=0), start.count(b"\n")
        return (len(columns) if _is_wide(rows, width, len(columns)) else width * rows) / len(start)

    def scan(self) -> pl.LazyFrame:
        from sklearn.datasets import load_svmlight_file

        try:
            with self.path.open("rb") as stream:
                stream.seek(3 * (stream.read(3) == b"\xef\xbb\xbf"))
                matrix, labels = load_svmlight_file(stream, zero_based=True)
        except (ValueError, OverflowError) as error:
            raise self.unreadable(error) from error
        # A column is named by its index, and one that new rows never mention holds zeros.
        known = _indices(self.expected.inputs or self.expected.names)
        if known and self.expected.inputs:
            self._check_numbering(matrix.indices, min(known), max(known))
        first = 0 if 0 in known or 0 in matrix.indices else 1
        stop = max(matrix.shape[1], max(known, default=0) + 1)
        wide = _is_wide(len(labels), stop, matrix.nnz)
        if SPARSE_NAME in self.expected.names or (wide and not known):
            from nearbayes.text.columns import SparseColumn

            return pl.LazyFrame(
                {SPARSE_NAME: SparseColumn.of(matrix, numbered=True).cells(), "label": labels}
            )
        limits.check_columns(stop - first, self.name)
        limits.check_filled_in(len(labels), stop, matrix.nnz, self.name)
        matrix.resize(len(labels), stop)
        columns = {f"x{at}": cells for at, cells in enumerate(matrix.toarray(order="F").T)}
        if first:
            del columns["x0"]
        return pl.LazyFrame(columns | {"label": labels})

    def _check_numbering(self, indices: np.ndarray, first: int, last: int) -> None:
        """Some programs number the columns from 0 and others from 1, and no file says which."""
        if first > 1 or not len(indices):
            return
        from_zero = indices.min() == 0
        highest = indices.max()
        is_shifted = from_zero if first else not from_zero and highest == last + 1
        if is_shifted:
            raise InputError(
                say(
                    "{file} numbers its columns from {found}, and the model from {first}, so each "
                    "would be taken for its neighbour. Write it again with zero_based={right}.",
                    file=self.name,
                    found=1 - first,
                    first=first,
                    right=not first,
                )
            )
        if not from_zero and (not first or highest < last):
            self.notices.append(
                say(
                    "{file} was taken to number its columns from {first}, as the model does.",
                    file=self.name,
                    first=first,
                )
            )


def _indices(names: tuple[str, ...]) -> list[int]:
    return [int(name[1:]) for name in names if re.fullmatch(r"x\d{1,9}", name)]


def _is_wide(rows: int, columns: int, values: int) -> bool:
    return columns > _DENSE_COLUMNS and rows * columns > _DENSE_CELLS_A_VALUE * values
