"""The scorecard and auto of format 2, which pooled no levels and laid many arrays end to end."""

from typing import Any

import numpy as np

from nearbayes.core.state import State

_FIRST_VALUE_BIN = 2


def upgrade(state: State) -> None:
    """Change the state in place."""
    if state["kind"] not in ("scorecard", "auto"):
        return
    model = state["model"]
    columns = state["schema"]["columns"]
    levels = [len(column["levels"]) for column in columns if column["kind"] == "category"]
    model["text_model"] = model.pop("reading", None)
    if state["kind"] == "scorecard":
        _upgrade_scorecard(model, levels)
    else:
        _upgrade_auto(model, levels)


def _upgrade_scorecard(model: State, levels: list[int]) -> None:
    del model["domain"]  # The file has it beside the model too.
    model["card"] = _card(model["card"], levels)
    highlights = model.pop("highlights")
    strengths = highlights.pop("strengths")
    model["top_interactions"] = {"tables": highlights, "strengths": strengths}
    model["bin_totals"] = None
    model["constraints"] = {
        "max_order": 3,
        "max_bins": None,
        "rising": [],
        "falling": [],
        "positive": None,
        "dates": [],
    }


def _card(card: State, levels: list[int]) -> State:
    """It had no patterns of blanks, and did not back off to naive Bayes."""
    n_bins = len(card["shares"])
    return {
        "loss": {},
        "mapper": {
            "number_bins": [{"edges": edges} for edges in _split(card["cuts"], card["n_cuts"])],
            "level_bins": _unpooled(levels),
            "blank_bins": card["blanks"],
            "patterns": None,
        },
        "baseline": card["log_prior"],
        "curves": card["values"][:n_bins].ravel(),
        "interactions": {
            "columns": card["columns"],
            "groups": card["groups"],
            "values": card["values"][n_bins:].ravel(),
        },
        "log_shrinkage": card["fading"],
        "flat_bin_shares": card["shares"],
        "points_per_unit": card["points"],
        "backoff": None,
    }


def _upgrade_auto(model: State, levels: list[int]) -> None:
    features = _features(model["features"], levels)
    model["features"] = features
    model["baseline"] = model.pop("log_prior")
    model["max_disagreement"] = model.pop("most_dissent")
    model["members"] = [
        {"kind": name} | _member(name, member, levels) for name, member in model["members"].items()
    ]
    fading = model.pop("fading")
    if fading is None:
        # Format 1 read every blank as an average, so no cell is unknown and these go unused.
        features["can_be_unknown"][:] = False
        fading = {
            "importance": np.zeros(len(features["can_be_unknown"])),
            "losses": np.zeros(0),
            "weights": np.zeros((0, len(model["members"]))),
        }
    fading["knots"] = fading.pop("losses")
    model["missing_value_weights"] = fading


def _features(features: State, levels: list[int]) -> State:
    n_knots, n_frequent = features["sizes"].T
    by_column = zip(
        _split(features["knots"], n_knots),
        _split(features["ranks"], n_knots),
        _split(features["heights"], n_knots),
        _split(features["common"], n_frequent),
        strict=True,
    )
    names = "knots", "ranks", "z_scores", "frequent_values"
    return {
        "numbers": [dict(zip(names, arrays, strict=True)) for arrays in by_column],
        "level_bins": _unpooled(levels),
        "indicators": features["marks"],
        "indicator_means": features["mark_shares"],
        "precision": features["precision"],
        "can_be_unknown": np.array([*n_knots, *levels]) > 1,
        "blank_patterns": features["blank_patterns"],
        "max_blanks": len(features["marks"]),  # There was no limit.
        "n_rank_bins": features["rank_bins"],
    }


def _member(name: str, member: State, levels: list[int]) -> State:
    if name == "scorecard":
        return {"card": _card(member, levels)}
    new_names = {
        "used": "selected",
        "log_spreads": "log_scales",
        "freedom": "degrees_of_freedom",
        "axes": "projection",
        "voters": "n_neighbors",
        "sharpness": "gamma",
    }
    return {new_names.get(key, key): value for key, value in member.items()}


def _unpooled(levels: list[int]) -> State:
    return {"by_column": [_FIRST_VALUE_BIN + np.arange(count, dtype=np.int32) for count in levels]}


def _split(joined: np.ndarray, sizes: Any) -> list[np.ndarray]:
    if (sizes < 0).any() or len(joined) != sizes.sum():
        raise ValueError("The parts do not add up to the array.")
    return np.split(joined, np.cumsum(sizes))[:-1]
