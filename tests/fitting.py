"""Fitting to a table that was read, as the commands do."""

from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.evaluation.trials import Trial
from nearbayes.pipeline.dataset.fitting import Candidate, Fitter
from nearbayes.pipeline.dataset.parts import Parts


def whole(table):
    return Parts.whole(table, Runner())


def fit_table(table, settings):
    return Fitter(whole(table), ColumnOverrides()).fit(Candidate.of(settings))


def trial_of(*models, keep=False):
    return Trial({settings.name: Candidate.of(settings) for settings in models}, keep=keep)
