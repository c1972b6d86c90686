"""How large a table is, judged without reading it."""

import re
import zlib
from pathlib import Path

import numpy as np
import polars as pl

_SAMPLE_BYTES = 1 << 20
_CELLS_A_WORKBOOK_BYTE = 0.15
_SEPARATORS = (b",", b";", b"\t", b"|", "，".encode())


def estimated_cells(paths: list[Path]) -> int:
    """The parts are taken to be like the largest. What cannot be read is left to the reader."""
    sizes = [path.stat().st_size for path in paths]
    try:
        return int(sum(sizes) * _cells_a_byte(paths[int(np.argmax(sizes))], max(1, *sizes)))
    except (OSError, zlib.error, pl.exceptions.PolarsError):
        return 0


def _cells_a_byte(path: Path, size: int) -> float:
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
    stored = len(sample)
    if sample.startswith(b"PAR1"):
        frame = pl.scan_parquet(path, glob=False)
        return frame.select(pl.len()).collect().item() * len(frame.collect_schema()) / size
    if sample.startswith(b"PK"):
        return _CELLS_A_WORKBOOK_BYTE
    if sample.startswith(b"\x1f\x8b"):
        unpacker = zlib.decompressobj(wbits=31)
        sample = unpacker.decompress(sample, _SAMPLE_BYTES)
        stored -= len(unpacker.unconsumed_tail) + len(unpacker.unused_data)
    if not (lines := sample.splitlines()):
        return 0
    some = lines[:: len(lines) // 50 + 1]
    marks = max(np.median([line.count(mark) for line in some]) for mark in _SEPARATORS)
    width = marks + 1 if marks else np.median([len(re.findall(rb"\S+", line)) for line in some])
    return float(len(lines) * width / stored)
