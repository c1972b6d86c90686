"""A model joined to its table: names and labels outside, arrays and codes inside."""

from nearbayes.classifier.fitted import Assessment, Classifier
from nearbayes.classifier.fitting import fit_table, prepare_table, train
from nearbayes.classifier.kinds import Settings

__all__ = ["Assessment", "Classifier", "Settings", "fit_table", "prepare_table", "train"]
