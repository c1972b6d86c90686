"""Naive Bayes a batch at a time. A later batch may bring new classes and new levels."""

from dataclasses import replace

import numpy as np

from nearbayes.classifier.fitted import Classifier
from nearbayes.classifier.training import Training
from nearbayes.errors import InputError
from nearbayes.table.encoding import level_maps
from nearbayes.table.labels import encode_labels


def with_classes(training: Training, classes: np.ndarray) -> Training:
    """The same rows, with their labels coded among these classes as well as their own."""
    try:
        union, codes = encode_labels([*classes, *training.classes])
    except InputError as error:
        raise InputError(f"This batch's labels do not go with the other classes. {error}") from None
    if union.dtype == object != classes.dtype:
        union = np.array(union.tolist())
    return replace(training, classes=union, labels=codes[len(classes) :][training.labels])


def updated(
    classifier: Classifier, batch: Training, priors: tuple[float, ...] | None, threads: int
) -> Classifier:
    """With one more batch, whose schema and classes already include the classifier's."""
    class_map = np.searchsorted(batch.classes, classifier.classes)
    maps = level_maps(classifier.schema, batch.schema)
    model = classifier.model.recoded(class_map, len(batch.classes), maps, batch.rows.levels, priors)
    model = model.updated(batch.rows, batch.labels, threads, batch.weights)
    return Classifier(batch.schema, batch.classes, model)
