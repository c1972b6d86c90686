"""The rows and queries that searches are timed on."""

import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist


@cache
def fashion(part, kind="images"):
    """Of the part "train" or "t10k", the pixels by row or the labels."""
    name, header = ("images-idx3", 16) if kind == "images" else ("labels-idx1", 8)
    content = gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())
    values = np.frombuffer(content, np.uint8, offset=header)
    return values.reshape(-1, 784) if kind == "images" else values


@dataclass(frozen=True)
class Job:
    rows: int
    columns: int
    queries: int
    k: int = 10
    dtype: str = "float32"
    metric: str = "euclidean"
    shape: str = "normal"
    source: Path | None = None  # FASHION, or a .npy file, in place of random rows
    once: bool = False  # whether the time is for building and one search

    def data(self):
        random = np.random.default_rng(0)
        if self.source == FASHION:
            parts = fashion("train")[: self.rows], fashion("t10k")[: self.queries]
            return [part.astype(self.dtype) for part in parts]
        if self.source:
            values = random.permutation(np.load(self.source)).astype(self.dtype)
            return values[: self.rows], values[self.rows :][: self.queries]
        size = self.rows + self.queries, self.columns
        values = random.standard_normal(size, self.dtype)
        match self.shape:
            case "one far outlier":
                values[0] = 1e12
            case "heavy tails":
                values /= random.standard_normal(size, self.dtype)
            case "sorted rows":
                values[: self.rows] = np.sort(values[: self.rows], axis=0)[::-1]
            case "all rows equal":
                values[: self.rows] = 1
            case "huge tie groups":
                values = np.eye(self.columns, dtype=self.dtype)[values.argmax(axis=1)]
                values[self.rows :] = random.integers(0, 2, (self.queries, self.columns))
            case "a blank in most queries":
                values[self.rows :][random.random((self.queries, self.columns)) < 0.1] = np.nan
            case "clusters":
                values += (
                    4
                    * random.standard_normal((100, self.columns))[random.integers(0, 100, size[0])]
                )
        return values[: self.rows], values[self.rows :]
