"""Fitting to a table that was read, as the commands do."""

from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.design import Design
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.io.scan import TableScan
from nearbayes.pipeline.audit import Auditor
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitting import ModelSpec


def read_new_rows(path, options, schema, *, labelled=False):
    return TableScan(path, options, schema, labelled=labelled, in_memory=True).read_all()


def dataset_of(table):
    return Dataset.of_table(table, Design(), threads=1)


def fit_table(table, settings):
    audited = Auditor(dataset_of(table), ColumnOverrides()).audited(settings.uses_missingness)
    return ModelSpec.of(settings).fit(audited, threads=1)


def evaluator_of(*models, keeps_models=False):
    specs = {settings.name: ModelSpec.of(settings) for settings in models}
    return Evaluator(specs, keeps_models=keeps_models)
