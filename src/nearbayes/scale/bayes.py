"""Naive Bayes on a table in parts: each batch is counted, and the counts are merged."""

from nearbayes.bayes.model import BayesModel, BayesSettings
from nearbayes.bayes.survey import Sketch, Survey
from nearbayes.classifier import Classifier
from nearbayes.messages import say
from nearbayes.scale.outline import Outline
from nearbayes.scale.parts import Batch, Parts
from nearbayes.table.encoding import encode


def fit_bayes(parts: Parts, outline: Outline, settings: BayesSettings) -> Classifier:
    classes, threads = outline.classes.labels, parts.runner.threads
    settings.check_priors(len(classes))
    survey = Survey.start(settings, len(outline.schema.number_columns))

    def sketch(batch: Batch) -> Sketch:
        return survey.sketch(encode(batch.X, outline.schema, threads).numbers)

    while not survey.finished:
        survey = survey.narrowed(parts.fold(say("Finding quantiles"), sketch, Sketch.merged))
    grids = survey.grids

    def count(batch: Batch) -> BayesModel:
        rows, labels = outline.encoded(batch, threads)
        return BayesModel.of_part(rows, labels, len(classes), settings, grids, threads)

    return Classifier(
        outline.schema, classes, parts.fold(say("Counting"), count, BayesModel.merged)
    )
