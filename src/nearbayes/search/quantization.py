"""The forms in which the filters see rows: centred float32, and bytes by scalar quantisation."""

from typing import NamedTuple

import numpy as np

from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.search.bounds import COLUMN_SCORE_UNIT, QuantizedPoints
from nearbayes.kernels.search.byte_simd import MAX_CODE, SUMS_IN_HALVES, ZERO_POINT
from nearbayes.kernels.search.coordinates import (
    MAX_BLOCK_WORDS,
    ByteCodes,
    CodeGrid,
    quantize_rows,
    scale_rows,
    transpose_to_panels,
)
from nearbayes.kernels.search.kdtree import FloatMatrix
from nearbayes.kernels.simd import FLOAT64_LANES, LANES
from nearbayes.search.kdtree import round_up

CHUNK_CELLS = 2**16  # One step's output stays in the cache for the next.
MAX_BYTE_COLUMNS = 16_383  # With more, a byte score could overflow int32.
NO_COLUMN_SCORES = np.zeros((0, 0), np.uint8)
_WORD_COLUMNS = 4
_MAX_ROW_CODE = 127  # Codes that are compared a row at a time are widened first, on any processor.
_OVERFLOW_DEVIATIONS = 4.5


def sample_rows(rows: np.ndarray, size: int) -> np.ndarray:
    """Some of the row numbers, the same each time. The choice affects speed, never an answer."""
    return np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)


class CoordinateScaler(NamedTuple):
    """Turns a value into the float32 coordinate `(value - center) * scale`."""

    centers: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> "CoordinateScaler":
        """Centre the first columns on medians, so that float32 keeps its digits for differences."""
        sample = np.sort(values[sample_rows(rows, 63), : len(weights)], axis=0)
        return cls(sample[len(sample) // 2].astype(np.float64), weights)

    def transform(self, data: FloatMatrix, rows: np.ndarray, multiple: int = 1) -> np.ndarray:
        """The rows' coordinates, padded with zeros to whole vectors and a `multiple` of rows."""
        shape = round_up(len(rows), multiple), round_up(len(self.scales), FLOAT64_LANES)
        coordinates = np.empty(shape, np.float32)
        coordinates[len(rows) :] = 0
        scale_rows(data, rows, self.centers, self.scales, coordinates)
        return coordinates

    def panels(self, data: FloatMatrix, rows: np.ndarray) -> np.ndarray:
        """The rows' coordinates as (panels, columns, LANES)."""
        panels = aligned_zeros((-(-len(rows) // LANES), len(self.scales), LANES), np.int32)
        chunk_size = round_up(CHUNK_CELLS // len(self.scales) + 1, LANES)
        for start in range(0, len(rows), chunk_size):
            coordinates = self.transform(data, rows[start : start + chunk_size], LANES)
            chunk = slice(start // LANES, (start + chunk_size) // LANES)
            transpose_to_panels(coordinates.view(np.int32), panels[chunk])
        return panels.view(np.float32)


class ScalarQuantizer(NamedTuple):
    """Turns a coordinate into the byte `round((coordinate - origin) * scale)`.

    All columns share one scale, so that a distance between codes is a distance between rows.
    """

    origin: np.ndarray
    scale: float
    n_words: int  # in a row, with padding
    grid: CodeGrid

    @classmethod
    def fit(
        cls,
        scaler: CoordinateScaler,
        data: FloatMatrix,
        rows: np.ndarray,
        manhattan: bool,
        *,
        for_panels: bool = True,
        block_columns: int = _WORD_COLUMNS * MAX_BLOCK_WORDS,
    ) -> "ScalarQuantizer":
        """Without `for_panels`, the codes are to be compared one row at a time."""
        sample = scaler.transform(data, sample_rows(rows, 512))[:, : len(scaler.scales)]
        origin, width = _code_range(sample)
        max_code = MAX_CODE if for_panels else _MAX_ROW_CODE
        scale = 2 * max_code / width
        block_words = min(block_columns // _WORD_COLUMNS, MAX_BLOCK_WORDS)
        if SUMS_IN_HALVES and for_panels and not manhattan:
            clipped = np.clip(sample - origin, -width / 2, width / 2)
            scale = min(scale, _max_scale_for_halves(clipped, block_words))
        n_columns = len(origin)
        transform = aligned_zeros((3, round_up(n_columns, FLOAT64_LANES)))
        if manhattan:
            transform[2] = ZERO_POINT  # so that padding adds nothing to an offset
        transform[0, :n_columns] = scaler.centers
        transform[1, :n_columns] = scaler.scales * scale
        transform[2, :n_columns] = origin.astype(np.float64) * scale
        n_padded = round_up(n_columns, FLOAT64_LANES if for_panels else _WORD_COLUMNS * LANES)
        grid = CodeGrid(transform, manhattan, max_code, block_words)
        return cls(origin, scale, n_padded // _WORD_COLUMNS, grid)

    @property
    def n_blocks(self) -> int:
        return -(-len(self.origin) // (_WORD_COLUMNS * self.grid.block_words))

    def encode(
        self, data: FloatMatrix, rows: np.ndarray, *, as_queries: bool, multiple: int = 1
    ) -> ByteCodes:
        """The rows' codes, padded with zeros to a `multiple` of rows."""
        n_padded = round_up(len(rows), multiple)
        zeros = aligned_zeros if self.n_words >= LANES else np.zeros
        codes = ByteCodes(
            words=zeros((n_padded, self.n_words), np.int32),
            offsets=np.zeros((n_padded, self.n_blocks), np.int32),
            errors=np.empty(len(rows)),
        )
        quantize_rows(data, rows, self.grid, as_queries, codes)
        return codes

    def encode_panels(
        self, data: FloatMatrix, rows: np.ndarray, *, projected: bool
    ) -> QuantizedPoints:
        n_columns = len(self.origin)
        n_panels = -(-len(rows) // LANES)
        words = aligned_zeros((n_panels, -(-n_columns // _WORD_COLUMNS), LANES), np.int32)
        offsets = aligned_zeros((n_panels, self.n_blocks, LANES), np.int32)
        max_error = 0.0
        chunk_size = round_up(_WORD_COLUMNS * CHUNK_CELLS // n_columns + 1, LANES)
        for start in range(0, len(rows), chunk_size):
            chunk_rows = rows[start : start + chunk_size]
            codes = self.encode(data, chunk_rows, as_queries=False, multiple=LANES)
            panels = slice(start // LANES, (start + chunk_size) // LANES)
            transpose_to_panels(codes.words, words[panels])
            transpose_to_panels(codes.offsets, offsets[panels])
            max_error = max(max_error, float(codes.errors.max()))
        return QuantizedPoints(
            self.origin,
            self.scale,
            projected,
            max_error,
            self.grid.block_words,
            words,
            offsets,
            NO_COLUMN_SCORES,
        )


def with_column_scores(points: QuantizedPoints, manhattan: bool) -> QuantizedPoints:
    """Add what queries with blanks need: see `QuantizedPoints.column_scores`."""
    codes = np.arange(2 * MAX_CODE + 1) - MAX_CODE
    scores = np.abs(codes) / 2 if manhattan else codes**2 / 2 / COLUMN_SCORE_UNIT
    score_by_byte = np.zeros(256, np.uint8)
    score_by_byte[(codes + ZERO_POINT) % 256] = np.ceil(scores)
    column_scores = np.empty((len(points.origin), len(points.words) * LANES), np.uint8)
    for column, out in enumerate(column_scores):
        word, byte = divmod(column, _WORD_COLUMNS)
        column_bytes = points.words[:, word].ravel().view(np.uint8)[byte::_WORD_COLUMNS]
        score_by_byte.take(column_bytes, out=out)
    return points._replace(column_scores=column_scores)


def _code_range(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """Each column's origin, and one width that spans nearly all of the sample but no heavy tail."""
    ascending = np.sort(sample.T).T
    ranks = [0, len(sample) // 128, len(sample) // 20]
    minimum, low, bulk_low = ascending[ranks].astype(np.float64)
    maximum, high, bulk_high = ascending[::-1][ranks].astype(np.float64)
    width = 1.1 * float((high - low).max() or (maximum - minimum).max())
    if bulk_width := float((bulk_high - bulk_low).max()):
        width = min(width, 10 * bulk_width)
    width = max(width, 1e-12)
    origin = np.clip((low + high) / 2, -width / 2, width / 2)
    return np.where(high - low > width, 0, origin).astype(np.float32), width


def _max_scale_for_halves(sample: np.ndarray, block_words: int) -> float:
    """The scale at which a 16-bit half of a score overflows only far above its mean."""
    differences = sample - np.roll(sample, 1, axis=0)
    differences = np.pad(differences, [(0, 0), (0, -sample.shape[1] % _WORD_COLUMNS)])
    squares = np.square(differences, dtype=np.float64)
    by_half = (squares[:, ::2] + squares[:, 1::2]).reshape(len(sample), -1, 2)
    block_starts = np.arange(0, by_half.shape[1], block_words)
    halves = np.add.reduceat(by_half, block_starts, axis=1)
    largest = (halves.mean(axis=0) + _OVERFLOW_DEVIATIONS * halves.std(axis=0)).max()
    return float(np.sqrt(2**17 / max(largest, 1e-30)))
