"""`nearbayes fit`"""

from typing import Annotated

from nearbayes import progress, storage
from nearbayes.classifier import fit_table
from nearbayes.cli import layout, model_card, terminal
from nearbayes.cli.model_options import ModelOptions
from nearbayes.cli.model_summary import overview
from nearbayes.cli.options import Columns, DataFile, General, Reading
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.cli.paths import check_output
from nearbayes.errors import InputError
from nearbayes.messages import say


def fit(
    file: DataFile,
    *,
    output: Annotated[str, Option("Where to save the model.", "-o", "--output", metavar="MODEL")],
    model: Annotated[
        list[str] | None, Option("knn, bayes or auto (default).", action="append", metavar="NAME")
    ] = None,
    seed: Annotated[
        int,
        Option("Seeds auto's tuning. Default: 0.", type=whole_number(0), metavar="N"),
    ] = 0,
    columns: Columns,
    settings: ModelOptions,
    reading: Reading,
    general: General,
) -> None:
    """Learn from every row of a table, and save the model."""
    chosen, *others = settings.selected(model or [], ("auto",), seed)
    if others:
        raise InputError("fit makes one model. Give one --model, and only the options of that one.")
    if output == "-":
        raise InputError("A model cannot go to standard output. Give -o a file name.")
    check_output(output, file)

    with general.applied():
        table = columns.read(file, reading)
        general.remark(table.description)
        with progress.task(say("Fitting")):
            classifier = fit_table(table, chosen, threads=general.thread_count, **columns.overrides)
            storage.save(classifier, output)
        summary = overview(classifier)
        if general.json:
            terminal.show_json(summary | {"output": output})
        else:
            lines = [*model_card.headline(summary), say("Saved to {path}.", path=output)]
            terminal.show(part for line in lines for part in layout.wrap(line, terminal.width()))
