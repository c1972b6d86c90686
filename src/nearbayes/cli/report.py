"""`nearbayes report`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from nearbayes.cli import scorecard, terminal
from nearbayes.cli.model_options import ModelOptions
from nearbayes.cli.options import Columns, DataFile, General, Reading
from nearbayes.cli.parsing import Option
from nearbayes.cli.paths import check_output
from nearbayes.cli.testing_options import Testing
from nearbayes.errors import InputError
from nearbayes.messages import layout, say
from nearbayes.report.summary import summarize
from nearbayes.table.writing import atomic_path


def report(
    file: DataFile,
    *,
    output: Annotated[str, Option("The page to write.", "-o", "--output", metavar="OUT.html")],
    testing: Testing,
    columns: Columns,
    settings: ModelOptions,
    reading: Reading,
    general: General,
) -> None:
    """Write one HTML page: the verdict, charts and explained mistakes."""
    trial = replace(testing.trial(file, columns, settings, general), keep=True)
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, but -o is {output}. End the name in .html.")
    check_output(output, file, testing.test)

    with general.applied():
        table = columns.read(file, reading)
        general.remark(table.description)
        evaluation = testing.run(trial, table, reading, general)
        # Imported late, so that neither --help nor a mistake in the file waits for matplotlib.
        from nearbayes.report.page import render

        # The page travels, and the folders of this computer are none of its readers' business.
        name = Path(file).absolute().name
        table = replace(table, description=table.description.replace(str(Path(file)), name, 1))
        page = render(summarize(table, trial, evaluation), "" if file == "-" else name)
        with atomic_path(output) as scratch:
            scratch.write_text(page, "utf-8")
        if general.json:
            terminal.show_json(scorecard.as_json(evaluation) | {"output": output})
        else:
            lines = [str(evaluation.verdict), say("Saved to {path}.", path=output)]
            terminal.show(part for line in lines for part in layout.wrap(line, terminal.width()))
