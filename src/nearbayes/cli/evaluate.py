"""`nearbayes evaluate`"""

from dataclasses import replace

from nearbayes.classifier.kinds import kind_of
from nearbayes.cli import scorecard, terminal
from nearbayes.cli.cluster_options import ClusterOptions
from nearbayes.cli.model_options import ModelOptions
from nearbayes.cli.options import Columns, DataFile, General, Reading
from nearbayes.cli.testing_options import Testing
from nearbayes.evaluation.trials import Outcome
from nearbayes.scale.evaluation import StreamedTrial
from nearbayes.scale.memory import require_room, worth_streaming
from nearbayes.table.files.paths import Files
from nearbayes.table.scan import Scan
from nearbayes.table.schema import Schema


def evaluate(
    file: DataFile,
    *,
    testing: Testing,
    columns: Columns,
    settings: ModelOptions,
    reading: Reading,
    cluster: ClusterOptions,
    general: General,
) -> None:
    """Compare the models on rows they have not seen."""
    trial = testing.trial(file, columns, settings, general)
    with general.applied():
        files, kinds = Files(file), list(map(kind_of, trial.models))
        require_room(files, kinds)
        with cluster.runner(general) as runner:
            if kinds == ["bayes"] and (cluster.given or worth_streaming(files)):
                scan = columns.scan(files, reading, each=runner.map)
                general.remark(scan.description)
                result = _streamed(StreamedTrial(trial, runner), scan, testing, reading, general)
            else:
                table = columns.read(files, reading)
                general.remark(table.description)
                trial = replace(trial, threads=runner.threads, each=runner.map)
                result = testing.run(trial, table, reading, general)
        if general.json:
            terminal.show_json(scorecard.as_json(result))
        else:
            terminal.show(scorecard.as_text(result, terminal.width()))


def _streamed(
    trial: StreamedTrial, scan: Scan, testing: Testing, reading: Reading, general: General
) -> Outcome:
    def scan_test(schema: Schema) -> Scan:
        test = Scan(
            str(testing.test), reading.options, schema, labelled=True, each=trial.runner.map
        )
        general.remark(test.description)
        return test

    if testing.test is None:
        return trial.split(scan, testing.splitting)
    return trial.against(scan, scan_test)
