"""The rows of a test table that the training rows give away."""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.errors import notices_collected
from nearbayes.data.audit.dependence import Dependence
from nearbayes.data.design import group_hashes, times_or_nan
from nearbayes.data.schema import Column, Schema
from nearbayes.evaluation.whole_columns import content_hashes, find_copies, gather, target_values
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Overlap:
    """Counts of test rows. One row may be counted under several causes."""

    dependence: Dependence
    copies: int
    shared_groups: int
    earlier: int  # those from before the last training row
    rows: int  # under any cause
    rest: np.ndarray  # a mask over the whole test table: the rows under none

    @classmethod
    def of(
        cls,
        training: Dataset,
        test: Dataset,
        schema: Schema,
        dependence: Dependence,
        classes: tuple[str, ...],
    ) -> "Overlap":
        # A text column may be absent from the test rows, and so may one that no model uses.
        present = set(next(iter(test.batches)).X.columns)
        columns = [column for column in schema.columns if column.name in present]

        def measure(batch: RowBatch) -> dict[str, np.ndarray]:
            return {
                "numbers": batch.row_numbers,
                "hashes": content_hashes(batch.X, columns),
                "y": target_values(batch.y, classes),
            }

        known = gather([training], measure)
        new = gather([test], measure)
        copies = np.zeros(len(new["hashes"]), bool)
        if training.design.find_group:
            copies = _copied(training, test, columns, known, new)
        shared = np.zeros(len(copies), bool)
        earlier = np.zeros(len(copies), bool)
        if dependence.group and dependence.group.name in present:
            shared = _in_known_groups(training, test, dependence.group.name)
        if dependence.time and dependence.time.name in present:
            earlier = _earlier(training, test, dependence.time.name)
        overlapping = copies | shared | earlier
        rest = np.zeros(test.batches.n_rows or 0, bool)
        rest[new["numbers"][~overlapping]] = True
        return cls(
            dependence,
            copies=int(copies.sum()),
            shared_groups=int(shared.sum()),
            earlier=int(earlier.sum()),
            rows=int(overlapping.sum()),
            rest=rest,
        )


def _copied(
    training: Dataset,
    test: Dataset,
    columns: list[Column],
    known: dict[str, np.ndarray],
    new: dict[str, np.ndarray],
) -> np.ndarray:
    if np.array_equal(np.sort(known["hashes"]), np.sort(new["hashes"])):
        return np.ones(len(new["hashes"]), bool)  # It is the training table itself.
    hashes = np.append(known["hashes"], new["hashes"])
    y = np.append(known["y"], new["y"])
    groups = find_copies([training, test], columns, hashes, y)
    if groups is None:
        return np.zeros(len(new["hashes"]), bool)
    known_groups, new_groups = np.split(groups, [len(known["hashes"])])
    return np.isin(new_groups, known_groups)


def _in_known_groups(training: Dataset, test: Dataset, name: str) -> np.ndarray:
    def measure(batch: RowBatch) -> dict[str, np.ndarray]:
        cells = batch.X[name]
        hashes = group_hashes(cells, batch.row_numbers)
        return {"hashes": hashes, "filled": cells.is_not_null().to_numpy()}

    known = gather([training], measure)
    new = gather([test], measure)
    return new["filled"] & np.isin(new["hashes"], known["hashes"])


def _earlier(training: Dataset, test: Dataset, name: str) -> np.ndarray:
    def times(dataset: Dataset) -> np.ndarray:
        return gather([dataset], lambda batch: {"times": times_or_nan(batch.X[name])})["times"]

    with notices_collected():
        return times(test) < np.nanmax(times(training))
