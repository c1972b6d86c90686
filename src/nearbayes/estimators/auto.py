"""The self-tuning blend as a scikit-learn classifier."""

from nearbayes.estimators.self_tuning import SelfTuningClassifier
from nearbayes.models.auto.settings import AutoSettings


class AutoClassifier(SelfTuningClassifier):
    """A blend of nearest neighbours and naive Bayes that tunes itself by cross-validation.

    It audits the columns first, and leaves out identifiers, constants and free text with a
    warning. `left_out_` has the reason for each.

    Parameters
    ----------
    categorical : names, positions, a mask or "all"
        Columns to treat as categories although they hold numbers or sentences.
    text : names, positions, a mask or "all"
        Columns to read word by word, beside those that it finds to be text.
    use : names, positions, a mask or "all"
        Columns to keep whatever the audit says.
    random_state : int
        Seeds the folds and samples that it tunes on. None counts as 0, so a fit repeats.
    positive, threshold, costs, recall, precision, top, coverage
        The decision rule and the prediction sets: see `TableClassifier`.
    n_jobs : int
        Threads; -1 is all of them. It never changes an answer.
    """

    _kind = AutoSettings
