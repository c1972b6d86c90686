"""`nearbayes evaluate`"""

from nearbayes.cli import scorecard, terminal
from nearbayes.cli.model_options import ModelOptions
from nearbayes.cli.options import Columns, DataFile, General, Reading
from nearbayes.cli.testing_options import Testing


def evaluate(
    file: DataFile,
    *,
    testing: Testing,
    columns: Columns,
    settings: ModelOptions,
    reading: Reading,
    general: General,
) -> None:
    """Compare the models on rows they have not seen."""
    trial = testing.trial(file, columns, settings, general)
    with general.applied():
        table = columns.read(file, reading)
        general.remark(table.description)
        result = testing.run(trial, table, reading, general)
        if general.json:
            terminal.show_json(scorecard.as_json(result))
        else:
            terminal.show(scorecard.as_text(result, terminal.width()))
