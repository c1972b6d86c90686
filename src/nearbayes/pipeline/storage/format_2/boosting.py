"""What format 2 lacks."""

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """No levels were pooled, a scorecard had no marginals, and any number of blanks could count."""
    model = state["model"]
    card = model["card"] if state["kind"] == "scorecard" else None
    if state["kind"] == "auto":
        features = model["features"]
        features |= {"level_bins": None, "most_blanks": len(features["marks"])}
        card = model["members"].get("scorecard")
    if card:
        card |= {"level_bins": None, "blank_patterns": None, "marginals": None}
