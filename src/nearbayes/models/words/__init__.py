"""How auto and the scorecard read text."""
