"""Monitoring a fitted model: flags on single predictions, novelty scores and drift.

The pipeline uses all three through `monitor.Monitor`.
"""
