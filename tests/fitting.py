"""Fitting to a table that was read, as the commands do."""

from nearbayes.classifier.training import Overrides
from nearbayes.evaluation.trials import Trial
from nearbayes.runner import Runner
from nearbayes.scale.fitting import Candidate, Fitter
from nearbayes.scale.parts import Parts


def whole(table):
    return Parts.whole(table, Runner())


def fit_table(table, settings):
    return Fitter(whole(table), Overrides()).fit(Candidate.of(settings))


def trial_of(*models, keep=False):
    return Trial({settings.name: Candidate.of(settings) for settings in models}, keep=keep)
