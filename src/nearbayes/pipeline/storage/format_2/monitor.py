"""Format 2 to 3: the flags' "domain" and the drift "profile" become the "monitor"."""

from typing import Any

import numpy as np

from nearbayes.core.state import State, require

_MOMENTS = ("count", "mean", "mean_remainder", "std", "low", "high")
_THRESHOLDS = {
    "margin": "min_margin",
    "tail": "max_tail_factor",
    "shrinkage": "max_shrinkage",
    "filled": "min_filled_share",
    "close": "close_ratio",
    "unknown": "max_unknown_share",
}


def upgrade(state: State) -> None:
    """Change the state in place."""
    _split_cutoff_by_class(state)
    _rename_moments([state["model"], state["domain"]])
    domain = state.pop("domain")
    profile = state.pop("profile", None)
    reference = None  # A model that keeps its rows can compute one from them.
    if profile:
        reference = _reference(profile, state)
    elif state["kind"] == "bayes":
        reference = _range_only_reference(domain, _level_counts(state))
    state["monitor"] = {"known_bounds": _bounds(domain), "known_reference": reference}


def _split_cutoff_by_class(state: State) -> None:
    """Prediction sets had one cutoff for all classes."""
    rule = state["rule"]
    if rule:
        cutoff = rule.pop("cutoff")
        n_classes = len(state["domain"]["count"])
        rule["cutoffs"] = None if cutoff is None else np.full(n_classes, float(cutoff))


def _rename_moments(node: Any) -> None:
    """Wherever they are, since naive Bayes has some too."""
    if isinstance(node, list):
        for item in node:
            _rename_moments(item)
    elif isinstance(node, dict) and "residue" in node:
        node["mean_remainder"] = node.pop("residue")
        node["std"] = node.pop("spread")
    elif isinstance(node, dict):
        _rename_moments(list(node.values()))


def _bounds(domain: State) -> State:
    proximity = None
    if pairs := domain["pairs"]:
        pairs = {"columns": pairs["columns"], "signs": pairs["signs"], "max_gaps": pairs["widest"]}
        proximity = {"radius": domain["reach"], "pairs": pairs}
    tolerances = {"unknown": 0.5} | domain["tolerances"]
    return {
        "summary": {
            "moments": {name: domain[name] for name in _MOMENTS},
            "n_rows": domain["rows"],
            "n_filled": domain["filled"],
            "complete": domain["complete"],
        },
        "open_ended": domain["open_ended"],
        "words": domain.get("vocabularies", []),
        "horizons": domain["horizons"],
        "proximity": proximity,
        "thresholds": {new: tolerances[old] for old, new in _THRESHOLDS.items()},
    }


def _reference(profile: State, state: State) -> State:
    """The arrays of all the columns were laid end to end."""
    n_bins = profile["buckets"]
    n_numbers = len(n_bins)
    shares = _split(profile["shares"], [*n_bins + 3, *(n + 2 for n in _n_levels(state))])
    number_columns = zip(
        shares[:n_numbers],
        _split(profile["cuts"], n_bins + 1),
        _split(profile["centres"], n_bins),
        profile["spreads"].tolist(),
        strict=True,
    )
    category_columns = zip(shares[n_numbers:], profile["unseen"].tolist(), strict=True)
    correlation = profile.get("likeness")
    if correlation:
        correlation["n_peers"] = max(0.0, correlation.pop("mates"))
    return {
        "numbers": [_number_histogram(*column) for column in number_columns],
        "categories": [_category_histogram(*column) for column in category_columns],
        "texts": list(map(_text_reference, profile.get("texts", []))),
        "importance": profile["importance"],
        "copula": {"features": profile["terms"], "products": profile["products"]},
        "baseline": _baseline(profile, state) if profile["habits"] else None,
        "weight": profile["weight"],
        "effective_size": profile["size"],
        "duplicate_probability": profile["repetition"],
        "intraclass_correlation": correlation,
        "is_range_only": False,
    }


def _text_reference(text: State) -> State:
    reference = {"common_words": text["keys"], "vectors": None}
    for measure in ("rare_words", "length"):
        old = text[measure]
        histogram = _number_histogram(old["shares"], old["cuts"], old["centres"], old["spread"])
        reference[measure] = histogram
    return reference


def _baseline(profile: State, state: State) -> State:
    habits = profile["habits"]
    baseline = {
        "kind": "classes",
        "predicted_shares": habits["mix"],
        "error_rate": habits["error_rate"],
        "effective_size": habits["size"],
        "in_sample_shares": habits["mix"],
        "optimism": 0.0,
        "unanswered_share": 0.0,
        "in_sample_unanswered_share": 0.0,
    }
    # A scorecard with no text measured these on its training rows. On new rows it may be as far as
    # halfway to always predicting the majority class. Naive Bayes allowed for this in its size.
    if state["kind"] == "scorecard" and not profile.get("texts"):
        class_counts = state["model"]["class_counts"]
        is_majority = np.arange(len(class_counts)) == class_counts.argmax()
        majority_error_rate = 1 - class_counts.max() / class_counts.sum()
        baseline["in_sample_shares"] = (habits["mix"] + is_majority) / 2
        baseline["optimism"] = max(0.0, float(majority_error_rate - habits["error_rate"]) / 2)
    return baseline


def _range_only_reference(domain: State, level_counts: list[np.ndarray]) -> State:
    """For naive Bayes saved with no profile. Each number column gets one bin, from its moments."""
    n_rows = domain["rows"]
    columns = zip(
        *(domain[name].T for name in ("count", "mean", "std", "low", "high")), strict=True
    )
    numbers = [_single_bin(n_rows, *column) for column in columns]
    categories = []
    for counts in level_counts:
        shares = np.r_[max(0, n_rows - counts.sum()), 0, counts] / n_rows
        categories.append(_category_histogram(shares, float((counts == 1).sum() / n_rows)))
    return {
        "numbers": numbers,
        "categories": categories,
        "texts": [],
        "importance": np.zeros(len(numbers) + len(categories)),
        "copula": {"features": np.zeros((0, 2), np.int64), "products": np.zeros((0, 0))},
        "baseline": None,
        "weight": n_rows,
        "effective_size": n_rows,
        "duplicate_probability": 0.0,
        "intraclass_correlation": None,
        "is_range_only": True,
    }


def _single_bin(
    n_rows: float,
    counts: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> State:
    """From one column's moments by class."""
    if not counts.sum():
        return _number_histogram(
            np.array([1.0, 0, 0, 0]), np.array([-1e-300, 1e-300]), np.zeros(1), 0
        )
    low = float(lows.min())
    high = float(highs.max())
    class_shares = counts / counts.sum()
    mean = float(class_shares @ means)
    unit = max(-low, high) or 1.0  # in which no square overflows
    variance = class_shares @ ((stds / unit) ** 2 + (means / unit - mean / unit) ** 2)
    margin = max(high * 1e-3 - low * 1e-3 or abs(high) * 1e-6, abs(high) * 1e-15, 1e-300)
    edges = np.nan_to_num([low - margin, high + margin])
    filled = min(counts.sum() / n_rows, 1)
    shares = np.array([1 - filled, 0, filled, 0], float)
    return _number_histogram(shares, edges, np.array([mean]), float(np.sqrt(variance) * unit))


def _number_histogram(
    shares: np.ndarray, edges: np.ndarray, means: np.ndarray, std: float
) -> State:
    return {"shares": shares, "edges": edges, "bin_means": means, "std": std, "is_whole": False}


def _category_histogram(shares: np.ndarray, unseen_share: float) -> State:
    return {"shares": shares, "unseen_share": unseen_share}


def _level_counts(state: State) -> list[np.ndarray]:
    """The training rows of each level, by category column, from a naive Bayes model."""
    n_levels = _n_levels(state)
    if not n_levels:
        return []
    counts_by_class = state["model"]["families"]["category"]["counts"]
    return _split(counts_by_class.sum(axis=0), n_levels)


def _n_levels(state: State) -> list[int]:
    columns = state["schema"]["columns"]
    return [len(column["levels"]) for column in columns if column["kind"] == "category"]


def _split(array: np.ndarray, sizes: Any) -> list[np.ndarray]:
    require(len(array) == sum(sizes), "its columns have the wrong lengths")
    return np.split(array, np.cumsum(sizes, dtype=np.int64))[:-1]
