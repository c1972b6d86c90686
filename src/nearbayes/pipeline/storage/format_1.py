"""The step from format 1 to format 2."""

import numpy as np

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """Change the state in place."""
    model = state["model"]
    state["settings"] = model.pop("settings")
    state["rule"] = None
    state["schema"]["time"] = None
    state["domain"] = _domain(state.pop("limits"), state["schema"])
    if model.get("choice"):
        model["choice"]["leave_one_out"] = True
    row_numbers = state.pop("row_numbers")
    if "shards" in state:
        _upgrade_sharded_knn(model, state.pop("shards"))
    elif state["kind"] == "bayes":
        _upgrade_bayes(model)
    else:
        model["examples"] = {key: model.pop(key) for key in ("numbers", "codes", "labels")}
        if row_numbers is not None:
            model["examples"]["row_numbers"] = row_numbers
    if state["kind"] == "auto":
        _upgrade_auto(model, len(state["classes"]))
    _upgrade_masks(state["arguments"])


def _domain(limits: State, schema: State) -> State:
    kinds = [column["kind"] for column in schema["columns"]]
    return limits | {
        "complete": np.zeros(len(kinds), bool),
        "open_ended": np.zeros(kinds.count("category"), bool),
        "tolerances": {"margin": 0.25, "tail": 3, "shrinkage": 5, "filled": 0.5, "close": 2 / 3},
        "horizons": None,
    }


def _upgrade_sharded_knn(model: State, shards: list[object]) -> None:
    model["shards"] = shards
    model["class_counts"] = model["class_counts"].astype(np.float64)
    for metric in model["metric"], model["scaled_metric"]:
        metric["name"] = "manhattan" if metric.pop("manhattan") else "euclidean"
        metric["rarities"] = []


def _upgrade_bayes(model: State) -> None:
    model["class_counts"] = model.pop("class_weights")
    for family in model.keys() & {"bins", "kde"}:
        model[family]["cuts"] = model[family].pop("grids")


def _upgrade_auto(model: State, n_classes: int) -> None:
    votes = {"voters": 48, "prior_votes": 0.1, "skips_blanks": False}
    weighted, projected = model.pop("spaces")
    model["members"] = {
        "naive_bayes": model.pop("bayes"),
        "covariance_bayes": model.pop("bells") | {"freedom": 5},
        "weighted_neighbors": weighted | votes | {"manhattan": True},
        "projected_neighbors": projected | votes | {"manhattan": False},
    }
    features = model["features"]
    n_blank_indicators = np.sum(features["marks"][:, 1] == -1)
    features["blank_patterns"] = np.zeros((0, n_blank_indicators), bool)
    features["rank_bins"] = 32
    counts = np.bincount(model["examples"]["labels"], minlength=n_classes) + 0.5
    model["log_prior"] = np.log(counts / counts.sum())
    model["most_dissent"] = 0.4
    model["fading"] = None


def _upgrade_masks(arguments: State) -> None:
    """A pandas mask was written as pairs, of which only the values were meant."""
    for name in arguments.keys() & {"categorical", "use"}:
        if isinstance(arguments[name], dict):
            arguments[name] = [value for _, value in arguments[name]["pairs"]]
