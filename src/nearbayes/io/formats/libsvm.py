"""The format of libsvm and SVMlight: a label, then index:value for each number that is not 0."""

import codecs
import re
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.schema import SPARSE_NAME
from nearbayes.io.formats import limits
from nearbayes.io.formats.columnar import ColumnarReader

_LINE = re.compile(rb"[-+\d.,eE]++(?:\s+qid:\d+)?((?:\s+\d+:(?:[-+\d.eE]+|nan))*+)")
_TIMES_OF_DAY = re.compile(rb"(?:\s+[0-2]?\d:[0-5]\d)*")  # 12:30 looks like index:value.
# A file that exceeds both of these stays sparse.
_MAX_DENSE_COLUMNS = 1000
_MAX_CELLS_PER_VALUE = 10


class LibsvmReader(ColumnarReader):
    """The column of index 3 is named x3."""

    TITLE = "libsvm"
    SUFFIXES = "libsvm svm svmlight"

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        uncommented = (line.partition(b"#")[0].strip() for line in start.split(b"\n", 30)[:30])
        lines = [line for line in uncommented if line]
        pairs = []
        for line in lines[:-1] or lines:  # The last may be cut short.
            match = _LINE.fullmatch(line)
            if not match:
                return False
            pairs.append(match[1])
        return not all(map(_TIMES_OF_DAY.fullmatch, pairs))

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        indices = list(map(int, re.findall(rb"\s(\d{1,9}):", start)))
        n_rows = start.count(b"\n")
        n_columns = max(indices, default=0)
        if _stays_sparse(n_rows, n_columns, len(indices)):
            return len(indices) / len(start)
        return n_rows * n_columns / len(start)

    def scan(self) -> pl.LazyFrame:
        from sklearn.datasets import load_svmlight_file

        try:
            with self.path.open("rb") as stream:
                if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                    stream.seek(0)
                matrix, labels = load_svmlight_file(stream, zero_based=True)
        except (ValueError, OverflowError) as error:
            raise self.unreadable_error(error) from error

        # An expected column that this file never mentions holds zeros.
        expected = _indices_of(self.hints.input_names or self.hints.names)
        if expected and self.hints.input_names:
            self._check_index_base(matrix.indices, min(expected), max(expected))
        n_rows = len(labels)
        start = 0 if 0 in expected or 0 in matrix.indices else 1
        stop = max(matrix.shape[1], max(expected, default=0) + 1)
        is_wide = _stays_sparse(n_rows, stop, matrix.nnz)
        if SPARSE_NAME in self.hints.names or (is_wide and not expected):
            from nearbayes.text.columns import SparseColumn

            cells = SparseColumn.of(matrix, numbered=True).cells()
            return pl.LazyFrame({SPARSE_NAME: cells, "label": labels})

        limits.check_columns(stop - start, self.name)
        limits.check_dense_size(n_rows, stop, matrix.nnz, self.name)
        matrix.resize(n_rows, stop)
        dense = matrix.toarray(order="F")
        columns = {f"x{index}": dense[:, index] for index in range(start, stop)}
        return pl.LazyFrame(columns | {"label": labels})

    def _check_index_base(self, indices: np.ndarray, model_first: int, model_last: int) -> None:
        """Some programs number the columns from 0 and others from 1, and no file says which."""
        if model_first > 1 or not len(indices):
            return
        uses_zero = indices.min() == 0
        highest = indices.max()
        model_uses_zero = model_first == 0
        shifted_up = model_uses_zero and not uses_zero and highest == model_last + 1
        shifted_down = uses_zero and not model_uses_zero
        if shifted_up or shifted_down:
            raise InputError(
                say(
                    "{file} numbers its columns from {file_base}, and the model from {model_base}, "
                    "so every column would be off by one. Write it again with "
                    "zero_based={zero_based}.",
                    file=self.name,
                    file_base=1 - model_first,
                    model_base=model_first,
                    zero_based=model_uses_zero,
                )
            )
        if not uses_zero and (model_uses_zero or highest < model_last):
            self.notices.append(
                say(
                    "{file} was taken to number its columns from {first}, as the model does.",
                    file=self.name,
                    first=model_first,
                )
            )


def _indices_of(names: tuple[str, ...]) -> list[int]:
    return [int(name[1:]) for name in names if re.fullmatch(r"x\d{1,9}", name)]


def _stays_sparse(n_rows: int, n_columns: int, n_values: int) -> bool:
    return n_columns > _MAX_DENSE_COLUMNS and n_rows * n_columns > _MAX_CELLS_PER_VALUE * n_values
