"""The novelty score of a row: how unlikely it is under the training distribution.

A cell's surprisal is minus the log of its likelihood, relative to the likeliest cell of its column.
A row's score is `log1p` of the sum of its cells' surprisals, that of their combination under a
Gaussian copula, and twice the largest.
"""

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.monitor.drift.histograms import (
    BLANK_BIN,
    FIRST_VALUE_BIN,
    UNSEEN_BIN,
    Histogram,
    NumberHistogram,
)
from nearbayes.monitor.drift.reference import DriftReference

_CHUNK_CELLS = 1 << 18
_WORST_CELL_WEIGHT = 2  # extra, so that many ordinary cells do not drown one odd cell


def novelty_scores(
    reference: DriftReference, schema: Schema, rows: Rows, threads: int
) -> np.ndarray:
    """(n_rows,): 0 or more, and higher for a more unusual row."""
    # Time passes, and that makes no row unusual. So a time stamp is capped at training's latest.
    last_means = [histogram.bin_means[-1] for histogram in reference.numbers]
    caps = np.where(reference.time_stamps(schema), last_means, np.inf)
    size = reference.effective_size

    def score(chunk: slice) -> np.ndarray:
        capped = Rows(np.minimum(rows.numbers[chunk], caps), rows.codes[chunk], rows.levels)
        columns = list(zip(reference.histograms, capped.columns(), strict=True))
        for text, bag in zip(reference.texts, rows.bags, strict=True):
            for measure, values in text.measure(bag[chunk]).items():
                histogram = text.histograms[measure]
                # Fewer rare words than usual make no text unusual, nor does a typical vector.
                is_two_sided = measure == "length"
                columns.append((histogram, values if is_two_sided else values.clip(histogram.mean)))
        surprisals = np.array([_surprisal(histogram, cells, size) for histogram, cells in columns])
        total = surprisals.sum(axis=0)
        total += reference.copula.surprisal(reference.histograms, capped, size)
        return np.log1p(total.clip(0) + _WORST_CELL_WEIGHT * surprisals.max(axis=0))

    chunk_size = _CHUNK_CELLS // len(schema.columns) + 256
    chunks = map_chunks(score, len(rows), chunk_size, threads, say("Measuring novelty"))
    return np.concatenate(chunks)


def _surprisal(histogram: Histogram, cells: np.ndarray, size: float) -> np.ndarray:
    min_share = 0.1 / size  # for what training never had
    if isinstance(histogram, NumberHistogram):
        shares = np.array([histogram.shares[BLANK_BIN], histogram.filled_share]).clip(min_share)
        if_blank, if_filled = np.log(shares.max() / shares)
        # A blank is charged the mean of z**2 / 2, which is what a typical number costs.
        half_squares = histogram.normal_scores(cells) ** 2 / 2
        return np.where(np.isnan(cells), if_blank + 0.5, if_filled + half_squares)
    shares = histogram.shares.clip(min_share)
    rarest = shares[FIRST_VALUE_BIN:].min(initial=1)
    shares[UNSEEN_BIN] = max(min_share, rarest * histogram.unseen_share)
    return np.log(shares.max() / shares)[histogram.bins_of(cells)]
