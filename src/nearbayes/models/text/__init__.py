"""How auto and the scorecard model their text columns. Start with `model.py`."""
