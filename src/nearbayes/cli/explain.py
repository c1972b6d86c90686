"""`nearbayes explain`"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from nearbayes import explanation, storage
from nearbayes.cli import terminal
from nearbayes.cli.new_rows import NewFile, Pairs, typed_row
from nearbayes.cli.options import General, ModelFile, Reading
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.errors import InputError
from nearbayes.explanation.page import as_text
from nearbayes.table.reading import Scan, row_from_pairs
from nearbayes.table.table import Table


def explain(
    model: ModelFile,
    file: NewFile = None,
    *,
    row: Annotated[
        int | None, Option("Which row of FILE, from 1.", type=whole_number(1), metavar="N")
    ] = None,
    pairs: Pairs = None,
    steps: Annotated[bool, Option("Show the arithmetic too.", action="store_true")] = False,
    reading: Reading,
    general: General,
) -> None:
    """Say why one row gets its label."""
    cells = typed_row(file, pairs)
    if row and file is None:
        raise InputError("--row picks a row of a FILE. With --set, leave it out.")
    if steps and general.json:
        raise InputError("--steps is for reading, and --json has every figure. Give one of them.")

    with general.applied():
        classifier = storage.load(model)
        # Labels from Python may be of any type, and JSON's keys are text.
        classifier = replace(classifier, classes=np.array(classifier.class_names, object))
        if file is None:
            table = row_from_pairs(cells, reading.options, classifier.schema)
        else:
            scan = Scan(file, reading.options, classifier.schema)
            general.remark(scan.description)
            table = _chosen_row(scan, row, file)
        (found,) = explanation.explain(classifier, table.frame, general.thread_count, first_row=1)
        if general.json:
            terminal.show_json(found.to_dict())
        else:
            terminal.show(as_text(found.page(steps), terminal.width()))


def _chosen_row(scan: Scan, row: int | None, file: str) -> Table:
    if (row is None and scan.rows > 1) or (row or 1) > scan.rows:
        raise InputError(
            f"{file} has {scan.rows:,} row(s) of data. Choose one with --row, counting from 1."
        )
    batches = (table.take(np.flatnonzero(table.row_numbers == (row or 1) - 1)) for table in scan)
    return next(table for table in batches if len(table))
