"""From a file to a saved model."""

from nearbayes import progress, storage
from nearbayes.classifier.fitted import Classifier
from nearbayes.errors import notify
from nearbayes.jobs.inputs import Processors, TableFile
from nearbayes.messages import say
from nearbayes.model.protocol import Settings
from nearbayes.scale.fitting import Candidate, Fitter
from nearbayes.scale.memory import require_room, streams
from nearbayes.scale.parts import Parts


def fit_file(
    file: TableFile, settings: Settings, output: str, processors: Processors
) -> Classifier:
    kinds = [type(settings)]
    in_parts = settings.in_parts if processors.cluster else streams(file.files, kinds, False)
    if not in_parts:
        require_room(file.files, kinds)
        if processors.cluster:
            text = say(
                "The {model} model is fitted in this process, without the cluster.",
                model=settings.name,
            )
            notify(text)
            processors = Processors(processors.threads)
    with processors.runner() as runner, storage.new_folder(output) as folder:
        scan = file.scan(runner if in_parts else None)
        parts = Parts.of(scan, runner) if in_parts else Parts.whole(scan.whole(), runner)
        with progress.task(say("Fitting")):
            classifier = Fitter(parts, file.overrides).fit(Candidate.of(settings), folder)
            storage.save(classifier, output, runner.threads)
    return classifier
