"""Format 2 has other names and less nesting in its vocabularies, text models and kNN metrics."""

from typing import Any

import numpy as np

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """Change the state in place."""
    model = state["model"]
    if state["kind"] == "bayes":
        _upgrade_word_counts(model)
    if model.get("reading"):
        model["reading"] = _text_model(model["reading"])
    if "shards" in model:
        _upgrade_metric(model["metric"])
        _upgrade_metric(model["scaled_metric"])
    for summary in state["domain"].get("vocabularies", []):
        summary["top_words"] = summary.pop("telling")


def token_column(arrays: State, kind: str) -> State:
    """A training column, from its arrays without their prefix "bag0_"."""
    if kind == "sparse":
        return {"matrix": _sparse_array(arrays)}
    texts = {"utf8": arrays["utf8"], "lengths": arrays["lengths"]}
    corpus = {"texts": texts, "placeholders": False}
    return {"codes": arrays["codes"], "corpus": corpus, "vectors": None}


def _upgrade_word_counts(node: Any) -> None:
    """Wherever they are in a naive Bayes model."""
    if isinstance(node, list):
        for item in node:
            _upgrade_word_counts(item)
    elif isinstance(node, dict) and "holders" in node:
        node["term_counts"] = node.pop("totals")
        node["document_frequency"] = node.pop("holders")
        node["n_documents"] = node.pop("filled")
    elif isinstance(node, dict):
        _upgrade_word_counts(list(node.values()))


def _upgrade_metric(metric: State) -> None:
    metric["prescales"] = metric.pop("shifts")
    metric["numbers_with_blanks"] = metric.pop("gapped")
    metric["varying_categories"] = metric.pop("categories")
    metric["level_frequencies"] = metric.pop("shares")
    metric["vocabularies"] = list(map(_unlabeled_vocabulary, metric.pop("rarities")))


def _unlabeled_vocabulary(rarity: State | None) -> State | None:
    if not rarity:
        return None
    n_tokens = len(rarity["keys"])
    return {
        "keys": rarity["keys"],
        "spellings": None,
        "term_counts": None,
        "document_frequency": {
            "sizes": np.ones(n_tokens, np.int32),
            "columns": np.zeros(n_tokens, np.int32),
            "values": rarity["holders"],
        },
        "n_documents": np.array([rarity["texts"]], np.float64),
    }


def _text_model(reading: State) -> State:
    return {
        "columns": list(map(_text_column_model, reading["columns"])),
        "weights": {
            "sources": np.pad(reading["sources"], [(0, 0), (0, 2)]),  # the two of vectors
            "dense_weight": reading["others_say"],
            "informative_columns": reading["telling"],
        },
        "unit": 1.0,
    }


def _text_column_model(column: State) -> State:
    magnitudes = column["magnitudes"]
    repeats = column["repeats"]
    similar = column["similar"]
    if similar:
        similar["max_texts"] = similar.pop("most_texts")
        similar["n_neighbors"] = similar.pop("voters")
        similar["power"] = similar.pop("sharpness")
    return {
        "residuals": None,
        "value_bins": {"keys": magnitudes["keys"], "edges": magnitudes["cuts"]},
        "words": {"keys": column["words"]["keys"], "table": _sparse_array(column["words"])},
        "boilerplate": {"hashes": column["stock"]["keys"], "table": column["stock"]["table"]},
        "repeats": {
            "hashes": repeats["keys"],
            "counts": _sparse_array(repeats),
            "prior": repeats["prior"],
        },
        "similar": similar,
        "vectors": None,
    }


def _sparse_array(arrays: State) -> State:
    return {name: arrays[name] for name in ("sizes", "columns", "values")}
