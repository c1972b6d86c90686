"""`nearbayes fit`"""

from typing import Annotated

from nearbayes import progress, storage
from nearbayes.classifier import fit_table
from nearbayes.classifier.kinds import kind_of
from nearbayes.cli import model_card, terminal
from nearbayes.cli.cluster_options import ClusterOptions
from nearbayes.cli.model_options import ModelOptions
from nearbayes.cli.model_summary import overview
from nearbayes.cli.options import Columns, DataFile, General, Reading
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.cli.paths import check_output
from nearbayes.errors import InputError, notify
from nearbayes.messages import layout, say
from nearbayes.scale.fitting import fit_in_parts
from nearbayes.scale.memory import require_room, worth_streaming
from nearbayes.table.files.paths import Files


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
    cluster: ClusterOptions,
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
        files, kind = Files(file), kind_of(chosen)
        if (cluster.given and kind != "auto") or (kind == "bayes" and worth_streaming(files)):
            with cluster.runner(general) as runner:
                scan = columns.scan(files, reading, each=runner.map)
                general.remark(scan.description)
                classifier = fit_in_parts(scan, chosen, runner, output, **columns.overrides)
        else:
            require_room(files, [kind])
            if cluster.given:
                notify(say("The auto model is fitted in this process, without the cluster."))
            table, threads = columns.read(files, reading), general.thread_count
            general.remark(table.description)
            with progress.task(say("Fitting")):
                classifier = fit_table(table, chosen, threads=threads, **columns.overrides)
                storage.save(classifier, output, general.thread_count)
        summary = overview(classifier)
        if general.json:
            terminal.show_json(summary | {"output": output})
        else:
            lines = [*model_card.headline(summary), say("Saved to {path}.", path=output)]
            terminal.show(part for line in lines for part in layout.wrap(line, terminal.width()))
