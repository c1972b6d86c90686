"""The Chinese catalogue."""

CHINESE: dict[str, str] = {}
