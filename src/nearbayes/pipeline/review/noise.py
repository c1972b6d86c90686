"""From out-of-fold probabilities to the probability that each observed class is wrong."""

import numpy as np

from nearbayes.models.fill.model import CellPredictions
from nearbayes.models.losses import log_softmax

_SHARPENINGS = np.array([1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5])
_LOWEST_RATE = 0.001
_HIGHEST_RATE = 0.3
_MIN_PROBABILITY = 1e-6
_TRUSTED_SKILL = 0.2
_MAX_ODDS_GAIN = 6
_EVEN_ERROR_RATIO = 0.008  # at which a contradicted level has even odds
_MIN_UNCERTAINTY = 0.02  # Greater confidences are not told apart.
_MODEL_MARGIN = 8  # The model's small probabilities are rough, and count for less than errors.
_MIN_LEVEL_ROWS = 10


def wrong_level_probabilities(probabilities: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """(rows,), from `probabilities` of (rows, classes) and the `observed` class of each row.

    The model is uniform label noise: with probability e, a row's true class was replaced by any of
    the K - 1 others. Noise flattens what is learned, so the true class has the probabilities p that
    are proportional to `probabilities` ** t. The likelihood of the observed class is

        (1 - e) p + e (1 - p) / (K - 1),

    and the second term's share of that is the probability that it is wrong. It is averaged over
    the posterior of t and e on a grid, so a table with no sign of noise gets low scores throughout.
    """
    log_probabilities = np.log(probabilities.clip(_MIN_PROBABILITY))
    n_others = probabilities.shape[1] - 1
    rows = np.arange(len(observed))
    # Beside one overwhelming class, even a low rate would make up most of the others' rows.
    minority = 1 - np.bincount(observed).max() / len(observed)
    rates = np.geomspace(_LOWEST_RATE * min(1, 4 * minority) ** 2 + 1e-9, _HIGHEST_RATE, 20)[
        :, None
    ]
    log_likelihoods = []
    scores = []
    for sharpening in _SHARPENINGS:
        p = np.exp(log_softmax(sharpening * log_probabilities)[rows, observed])
        wrong = rates * (1 - p) / n_others
        likelihoods = (1 - rates) * p + wrong
        log_likelihoods.append(np.log(likelihoods).sum(axis=1))
        scores.append((wrong / likelihoods).astype(np.float32))
    weights = np.exp(np.array(log_likelihoods) - np.max(log_likelihoods))
    weights /= weights.sum()
    averaged = np.sum([part @ score for part, score in zip(weights, scores, strict=True)], axis=0)

    # Where the columns say little, any noise rate fits, and the scores would only repeat the prior.
    model_skill = max(skill(probabilities, observed), 0)
    trust = min(model_skill / _TRUSTED_SKILL, 1) ** 3
    # Where they say much, the model's doubts are mostly the noise that it has learned.
    odds_ratio = 1 + _MAX_ODDS_GAIN * model_skill**2
    averaged = odds_ratio * averaged / (1 + (odds_ratio - 1) * averaged)
    of_observed = probabilities[rows, observed].clip(_MIN_PROBABILITY)
    best_other = np.where(np.arange(n_others + 1) == observed[:, None], 0, probabilities).max(
        axis=1
    )
    return averaged * trust * np.minimum(best_other / of_observed, 1)


def skill(probabilities: np.ndarray, observed: np.ndarray) -> float:
    """The share of the classes' entropy that the probabilities remove."""
    frequencies = np.bincount(observed)[observed] / len(observed)
    of_observed = probabilities[np.arange(len(observed)), observed].clip(_MIN_PROBABILITY)
    return float(1 - np.log(of_observed).sum() / min(np.log(frequencies).sum(), -_MIN_PROBABILITY))


def contradiction_log_odds(
    codes: np.ndarray, predictions: CellPredictions, prior_ratio: float
) -> np.ndarray:
    """For each cell of a category column, that it is a fault. The predictions are its column's.

    An unexpected level is a fault only if the model is hardly ever wrong when it is this confident.
    Its errors are counted against those of a guess by frequency, so that a level is not suspect
    merely for being rare.
    """
    expected, _, confidences, probabilities = predictions
    log_odds = np.full(len(codes), -np.inf)
    known = np.flatnonzero(~np.isnan(probabilities))
    if not len(known):
        return log_odds
    observed = codes[known]
    predicted = expected[known].astype(np.intp)
    frequencies = np.bincount(observed, minlength=predicted.max() + 1) / len(known)
    is_wrong = observed != predicted

    uncertainties = np.maximum(1 - confidences[known], _MIN_UNCERTAINTY).round(6)
    order = np.argsort(uncertainties)
    ends = uncertainties[order].searchsorted(uncertainties, "right") - 1
    n_errors = is_wrong[order].cumsum()[ends]
    n_guess_errors = (1 - frequencies[predicted])[order].cumsum()[ends]
    ratios = np.maximum(
        n_errors / (n_guess_errors + 1e-9),
        np.maximum(probabilities[known] / frequencies[observed], uncertainties) / _MODEL_MARGIN,
    )
    # A level that few rows have cannot be predicted anywhere.
    is_judged = is_wrong & (frequencies[observed] * len(known) >= _MIN_LEVEL_ROWS)
    log_odds[known[is_judged]] = 2 * np.log(_EVEN_ERROR_RATIO / ratios[is_judged])
    return log_odds + np.log(prior_ratio)
