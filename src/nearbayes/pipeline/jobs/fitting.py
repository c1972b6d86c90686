"""From a file to a saved model."""

from nearbayes.core import progress
from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.pipeline import storage
from nearbayes.pipeline.dataset.fitting import Candidate, Fitter
from nearbayes.pipeline.dataset.memory import needs_memory, require_room, streams
from nearbayes.pipeline.dataset.parts import Parts
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.jobs.inputs import Processors, TableFile


def fit_file(file: TableFile, model: Candidate, output: str, processors: Processors) -> Classifier:
    kind, obstacle = model.kind, model.obstacle(file.design)
    in_parts = (
        kind.can_stream if processors.cluster else streams(file.files, [kind], obstacle, False)
    )
    if in_parts and obstacle:
        raise needs_memory(obstacle)
    if not in_parts:
        require_room(file.files, kind.name, kind.bytes_per_cell)
        if processors.cluster:
            text = say(
                "The {model} model is fitted in this process, without the cluster.",
                model=kind.name,
            )
            notify(text)
            processors = Processors(processors.threads)
    with processors.runner() as runner, storage.new_folder(output) as folder:
        scan = file.scan(runner if in_parts else None)
        parts = Parts.of(scan, runner) if in_parts else Parts.whole(scan.whole(), runner)
        with progress.task(say("Fitting")):
            classifier = Fitter(parts.designed(file.design), file.overrides).fit(model, folder)
            storage.save(classifier, output, runner.threads)
    return classifier
