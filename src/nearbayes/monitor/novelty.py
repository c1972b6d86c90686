"""How unusual single rows are: the surprise of each cell, and of their coming together."""

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.monitor.drift.histograms import BLANKS, NEW, Buckets, NumberBuckets
from nearbayes.monitor.drift.reference import DriftReference

_CELLS_AT_ONCE = 1 << 18
_WORST_CELL = 2  # How many more times it counts, so that many ordinary cells do not drown it.


def novelty(profile: DriftReference, schema: Schema, rows: Rows, threads: int) -> np.ndarray:
    """0 or more, and higher for a stranger row."""
    columns = profile.columns
    # Time passes, and that makes no row odd.
    latest = [
        own.centres[-1] if stamp else np.inf
        for stamp, own in zip(profile.time_stamps(schema), profile.numbers, strict=True)
    ]

    def work(chunk: slice) -> np.ndarray:
        some = Rows.of(np.minimum(rows.numbers[chunk], latest), rows.codes[chunk], rows.levels)
        each = zip(columns, some.columns(), strict=True)
        texts = (
            # Fewer rare words than usual make no text odd.
            (own := text.measures[name], cells if name == "length" else cells.clip(own.mean))
            for text, bag in zip(profile.texts, rows.bags, strict=True)
            for name, cells in text.measured(bag[chunk]).items()
        )
        surprises = np.array(
            [_surprise(own, cells, profile.size) for own, cells in (*each, *texts)]
        )
        together = surprises.sum(axis=0) + profile.joint.discord(columns, some, profile.size)
        return np.log1p(together.clip(0) + _WORST_CELL * surprises.max(axis=0))

    size = _CELLS_AT_ONCE // len(schema.columns) + 256
    return np.concatenate(map_chunks(work, len(rows), size, threads, say("Measuring novelty")))


def _surprise(column: Buckets, cells: np.ndarray, size: float) -> np.ndarray:
    """Minus the log of how likely each cell is, beside the likeliest."""
    never = 0.1 / size
    if isinstance(column, NumberBuckets):
        shares = np.array([column.shares[BLANKS], column.filled]).clip(never)
        blank, filled = np.log(shares.max() / shares)
        return np.where(np.isnan(cells), blank + 0.5, filled + column.scores(cells) ** 2 / 2)
    shares = column.shares.clip(never)
    shares[NEW] = max(never, shares[2:].min(initial=1) * column.unseen)
    return np.log(shares.max() / shares)[column.places(cells)]
