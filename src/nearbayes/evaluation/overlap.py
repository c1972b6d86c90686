"""The rows of a test table that the training rows give away."""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.errors import notices_collected
from nearbayes.data.audit.dependence import Dependence
from nearbayes.data.design import group_hashes, times_or_nan
from nearbayes.data.schema import Column, Schema
from nearbayes.evaluation.columns import class_codes, gathered
from nearbayes.evaluation.copies import content_keys, find_copies
from nearbayes.pipeline.dataset.parts import Batch, Parts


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
        training: Parts,
        test: Parts,
        schema: Schema,
        dependence: Dependence,
        classes: tuple[str, ...],
    ) -> "Overlap":
        # A text column may be absent from the test rows, and so may one that no model uses.
        present = set(next(iter(test)).X.columns)
        columns = [column for column in schema.columns if column.name in present]

        def measure(batch: Batch) -> dict[str, np.ndarray]:
            return {
                "numbers": batch.row_numbers,
                "keys": content_keys(batch.X, columns),
                "labels": class_codes(batch.y, classes),
            }

        known = gathered([training], measure)
        new = gathered([test], measure)
        copies = np.zeros(len(new["keys"]), bool)
        if training.design.find_group:
            copies = _copied(training, test, columns, known, new)
        shared = earlier = np.zeros(len(copies), bool)
        if dependence.group and dependence.group.name in present:
            shared = _in_known_groups(training, test, dependence.group.name)
        if dependence.time and dependence.time.name in present:
            earlier = _earlier(training, test, dependence.time.name)
        overlapping = copies | shared | earlier
        rest = np.zeros(test.rows or 0, bool)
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
    training: Parts,
    test: Parts,
    columns: list[Column],
    known: dict[str, np.ndarray],
    new: dict[str, np.ndarray],
) -> np.ndarray:
    if np.array_equal(np.sort(known["keys"]), np.sort(new["keys"])):
        return np.ones(len(new["keys"]), bool)  # It is the training table, however few its values.
    keys = np.append(known["keys"], new["keys"])
    labels = np.append(known["labels"], new["labels"])
    groups = find_copies([training, test], columns, keys, labels)
    if groups is None:
        return np.zeros(len(new["keys"]), bool)
    known_groups, new_groups = np.split(groups, [len(known["keys"])])
    return np.isin(new_groups, known_groups)


def _in_known_groups(training: Parts, test: Parts, name: str) -> np.ndarray:
    def measure(batch: Batch) -> dict[str, np.ndarray]:
        cells = batch.X[name]
        keys = group_hashes(cells, batch.row_numbers)
        return {"keys": keys, "filled": cells.is_not_null().to_numpy()}

    known = gathered([training], measure)
    new = gathered([test], measure)
    return new["filled"] & np.isin(new["keys"], known["keys"])


def _earlier(training: Parts, test: Parts, name: str) -> np.ndarray:
    def times(parts: Parts) -> np.ndarray:
        return gathered([parts], lambda batch: {"times": times_or_nan(batch.X[name])})["times"]

    with notices_collected():
        return times(test) < np.nanmax(times(training))
