"""Fitting a file or a folder that is never all in memory."""

from typing import Any

from nearbayes import storage
from nearbayes.bayes.settings import BayesSettings
from nearbayes.classifier import Classifier
from nearbayes.scale.bayes import fit_bayes
from nearbayes.scale.knn import fit_knn
from nearbayes.scale.outline import audit_file
from nearbayes.scale.parts import Parts
from nearbayes.scale.runner import Runner
from nearbayes.table.scan import Scan


def fit_in_parts(
    scan: Scan, settings: Any, runner: Runner, path: str, *, use: Any, ignore: Any
) -> Classifier:
    """As `fit_table`, for naive Bayes or kNN. The model is saved at `path`."""
    parts = Parts.of(scan, runner)
    outline = audit_file(parts, scan, use=use, ignore=ignore)
    if not isinstance(settings, BayesSettings):
        return fit_knn(parts, outline, settings, path)
    classifier = fit_bayes(parts, outline, settings)
    storage.save(classifier, path)
    return classifier
