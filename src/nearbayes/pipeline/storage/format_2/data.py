"""Format 2 leaves some of the schema to defaults, and keeps training rows as one flat record."""

from nearbayes.core.state import State
from nearbayes.pipeline.storage.format_2.knn import token_column


def upgrade(state: State) -> None:
    """Change the state in place."""
    schema = state["schema"]
    schema["task"] = "classify"
    schema["id"] = None
    for column in schema["columns"]:
        column.setdefault("width", 0)
        column["encoder"] = None
        # Format 2 tokenized a text as it stood.
        column["placeholders"] = column["kind"] != "text"
    for name in ("units", "by_column", "headers"):
        schema["conventions"].setdefault(name, {})

    model = state["model"]
    if "examples" in model:
        kinds = [column["kind"] for column in schema["columns"]]
        bag_kinds = [kind for kind in kinds if kind in ("text", "sparse")]
        model["examples"] = _examples(model["examples"], bag_kinds)


def _examples(flat: State, bag_kinds: list[str]) -> State:
    bags = []
    for position, kind in enumerate(bag_kinds):
        prefix = f"bag{position}_"
        arrays = {key.removeprefix(prefix): flat[key] for key in flat if key.startswith(prefix)}
        bags.append(token_column(arrays, kind))
    return {
        "rows": {"numbers": flat["numbers"], "codes": flat["codes"], "bags": bags},
        "target": {"kind": "classes", "values": flat["labels"]},
        "weights": flat.get("weights"),
        "row_numbers": flat.get("row_numbers"),
        "ids": None,
    }
