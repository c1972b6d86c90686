"""The k nearest neighbours model."""
