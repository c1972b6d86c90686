"""One step from each format to the next.

A step spells out the constants of the release that wrote the file, and imports none of today's.
"""

from collections.abc import Callable

import numpy as np

from nearbayes.core.state import State
from nearbayes.pipeline.storage.format_2 import bayes, boosting, data, io, knn, monitor


def _from_1(state: State) -> State:
    kind, model, domain = state["kind"], state["model"], state.pop("limits")
    tolerances = {"margin": 0.25, "tail": 3, "shrinkage": 5, "filled": 0.5, "close": 2 / 3}
    columns = [column["kind"] for column in state["schema"]["columns"]]
    domain["complete"] = np.zeros(len(columns), bool)
    domain["open_ended"] = np.zeros(columns.count("category"), bool)
    domain |= {"tolerances": tolerances, "horizons": None}
    state |= {"settings": model.pop("settings"), "domain": domain, "rule": None}
    state["schema"]["time"] = None
    if model.get("choice"):
        model["choice"]["leave_one_out"] = True
    row_numbers = state.pop("row_numbers")
    if "shards" in state:
        model |= {"shards": state.pop("shards"), "class_counts": model["class_counts"] * 1.0}
        for metric in model["metric"], model["scaled_metric"]:
            metric |= {
                "name": "manhattan" if metric.pop("manhattan") else "euclidean",
                "rarities": [],
            }
    elif kind == "bayes":
        model["class_counts"] = model.pop("class_weights")
        for family in model.keys() & {"bins", "kde"}:
            model[family]["cuts"] = model[family].pop("grids")
    else:
        model["examples"] = {key: model.pop(key) for key in ("numbers", "codes", "labels")}
        model["examples"] |= {} if row_numbers is None else {"row_numbers": row_numbers}
    if kind == "auto":
        counts = np.bincount(model["examples"]["labels"], minlength=len(state["classes"])) + 0.5
        votes = {"voters": 48, "prior_votes": 0.1, "skips_blanks": False}
        weighted, projected = (space | votes for space in model.pop("spaces"))
        model["members"] = {
            "naive_bayes": model.pop("bayes"),
            "covariance_bayes": model.pop("bells") | {"freedom": 5},
            "weighted_neighbors": weighted | {"manhattan": True},
            "projected_neighbors": projected | {"manhattan": False},
        }
        no_patterns = np.zeros((0, np.sum(model["features"]["marks"][:, 1] == -1)), bool)
        model["features"] |= {"rank_bins": 32, "blank_patterns": no_patterns}
        model |= {"log_prior": np.log(counts / counts.sum()), "most_dissent": 0.4, "fading": None}
    # A pandas mask was written as pairs, of which only the values were meant.
    for name in state["arguments"].keys() & {"categorical", "use"}:
        if isinstance(given := state["arguments"][name], dict):
            state["arguments"][name] = [value for _, value in given["pairs"]]
    return state


def _from_2(state: State) -> State:
    for step in (io, data, knn, bayes, boosting, monitor):
        step.upgrade(state)
    return state


_STEPS: dict[int, Callable[[State], State]] = {1: _from_1, 2: _from_2}
FORMAT = len(_STEPS) + 1


def migrated(state: State, version: int) -> State:
    for step in range(version, FORMAT):
        state = _STEPS[step](state)
    return state
