"""Forgetting the category levels that a model has no use for, since they may identify a row."""

from dataclasses import replace
from itertools import compress

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.pipeline.fitted import Classifier


def pruned(classifier: Classifier) -> Classifier:
    """With those levels gone from its schema and its drift profile too. They now read as unseen."""
    if not (found := classifier.model.pruned()):
        return classifier
    model, masks = found
    schema = classifier.schema
    narrowed = {
        column.name: replace(column, levels=tuple(compress(column.levels, mask)))
        for column, mask in zip(schema.category_columns, masks, strict=True)
    }
    columns = tuple(narrowed.get(column.name, column) for column in schema.columns)
    schema = replace(schema, columns=columns)
    memory = classifier.memory
    if memory.sample:
        maps = [np.where(mask, np.cumsum(mask) - 1, UNSEEN) for mask in masks]
        classes = np.arange(len(classifier.classes))
        memory = replace(memory, sample=memory.sample.recoded(classes, maps, schema.level_counts))
    return replace(classifier, schema=schema, model=model, memory=memory)
