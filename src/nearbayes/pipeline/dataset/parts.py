"""A labelled table, whole or in parts: work is mapped over its batches, and merged."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import UnparsedCells
from nearbayes.cells.enums import decode_enums as decoded
from nearbayes.core import progress, spool
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.data.design import Design, RowMetadata, zero_weights_error
from nearbayes.data.schema import Schema
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable


@dataclass(frozen=True)
class Batch:
    """Some rows, each of which has a label."""

    X: Any
    y: Any
    row_numbers: np.ndarray  # in the whole table
    strays: dict[str, UnparsedCells] = field(default_factory=dict)
    beside: RowMetadata = field(default_factory=dict)
    coded: bool = False  # whether Enums may stand for text

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, kept: np.ndarray) -> "Batch":
        """For polars frames."""
        if kept.all():
            return self
        beside = {name: values[kept] for name, values in self.beside.items()}
        rows = self.X.filter(kept), self.y.filter(kept), self.row_numbers[kept]
        return Batch(*rows, self.strays, beside, self.coded)

    def decoded(self) -> "Batch":
        if not self.coded:
            return self
        return replace(self, X=decoded(self.X), y=self.y.cast(pl.String), coded=False)


def _alone(batch: Batch) -> list[Batch]:
    return [batch]


@dataclass(frozen=True)
class Parts:
    """A piece is one task: the batches of a file that it reads itself, or one that it is sent."""

    pieces: Callable[[], Iterable[Any]]
    runner: Runner
    schema: Schema  # as read, before the levels are found
    rows: int | None = None
    batches: Callable[[Any], Iterable[Batch]] = _alone  # of one piece
    in_memory: bool = False  # in which case there is one piece
    read_by_workers: bool = False
    design: Design = Design()  # noqa: RUF009  (It is a tuple.)

    @classmethod
    def whole(cls, table: TypedTable, runner: Runner) -> "Parts":
        """Its rows are worked on here, with the threads of `runner`."""
        if table.target is None:
            raise InputError(say("The table has no label column. Name one with --target."))
        batch, names = _labelled(table.labelled()), table.values.columns
        features = tuple(name for name in names if name != table.target)
        place = names.index(table.target)
        schema = Schema((), features, table.target, place, table.has_header, table.conventions)
        rows = int(table.row_numbers[-1]) + 1
        return cls(lambda: [batch], Runner(runner.threads), schema, rows, in_memory=True)

    @classmethod
    def of(cls, scan: TableScan, runner: Runner) -> "Parts":
        files = scan.by_file()
        if runner.remote and len(files) > 1:
            return cls(
                lambda: files,
                runner,
                scan.schema,
                scan.rows,
                partial(map, _labelled),
                read_by_workers=True,
            )
        return cls(lambda: map(_labelled, chain(*files)), runner, scan.schema, scan.rows)

    def __iter__(self) -> Iterator[Batch]:
        return map(Batch.decoded, chain.from_iterable(map(self.batches, self.pieces())))

    @contextmanager
    def spooled(self) -> Iterator["Parts"]:
        """For many passes: batches that are read here are parsed once, and kept on disk."""
        if self.in_memory or self.read_by_workers:
            yield self
            return
        with tempfile.TemporaryFile() as file:
            count = 0
            with progress.task(say("Reading rows"), self.rows) as advance:
                for batch in chain.from_iterable(map(self.batches, self.pieces())):
                    spool.write_item(batch, file)
                    count += 1
                    advance(len(batch))
            yield replace(self, pieces=lambda: spool.read_items(file, count), batches=_alone)

    def only(self, wanted: np.ndarray) -> "Parts":
        """The rows that a mask over the whole table picks."""
        batches = self.batches
        return replace(
            self,
            batches=lambda piece: (b.where(wanted[b.row_numbers]) for b in batches(piece)),
            rows=int(np.count_nonzero(wanted)),
        )

    def designed(self, design: Design) -> "Parts":
        """With each row's group, time and weight read from these columns. Weight 0 drops a row."""
        if not design.causes:
            return replace(self, design=design)
        if self.schema.target in design.causes:
            raise InputError(
                say(
                    "{name!r} is the label column, so it cannot also group, order or weigh the "
                    "rows. Name the labels with --target.",
                    name=self.schema.target,
                )
            )
        batches, design = self.batches, design.among(self.schema.inputs)

        def read(batch: Batch) -> Batch:
            beside = design.read(batch.decoded().X, batch.row_numbers) if len(batch) else {}
            batch = replace(batch, beside=beside)
            return batch.where(batch.beside["weights"] > 0) if "weights" in batch.beside else batch

        schema = replace(self.schema, time=design.time)
        return replace(self, batches=lambda p: map(read, batches(p)), schema=schema, design=design)

    def relabelled(self, labels: dict[str, str]) -> "Parts":
        batches = self.batches

        def relabel(batch: Batch) -> Batch:
            return replace(batch, y=batch.y.cast(pl.String).replace(labels))

        return replace(self, batches=lambda piece: map(relabel, batches(piece)))

    def fold(
        self,
        label: str,
        measure: Callable[[Batch], Result],
        merge: Callable[[Result, Result], Result],
        takes_codes: bool = False,
    ) -> Result:
        """Measure each batch that has rows, and merge the results in the table's order."""
        batches = self.batches

        def add(total: _Counted, more: _Counted) -> _Counted:
            if total.rows and more.rows:
                return _Counted(total.rows + more.rows, merge(total.result, more.result))
            return total if total.rows else more

        def work(piece: Any) -> _Counted:
            filled = (b if takes_codes else b.decoded() for b in batches(piece) if len(b))
            measured = (_Counted(len(batch), measure(batch)) for batch in filled)
            return reduce(add, measured, _Counted())

        total = _Counted()
        with progress.task(label, self.rows) as advance:
            for counted in self.runner.map_batches(work, self.pieces()):
                total = add(total, counted)
                advance(counted.rows)
        if not total.rows and self.design.weight:
            raise zero_weights_error()
        if not total.rows:
            raise InputError(
                say("No row has a label. Name the right label column (--target, or y).")
            )
        return total.result


class _Counted(NamedTuple):
    rows: int = 0
    result: Any = None


def _labelled(table: TypedTable) -> Batch:
    X = table.values.clone()
    y = X.drop_in_place(str(table.target))
    batch = Batch(X, y, table.row_numbers, table.strays, coded=table.compact)
    return batch.where(y.is_not_null().to_numpy())
