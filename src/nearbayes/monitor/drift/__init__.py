"""Drift: how a batch of new rows differs from the training rows, and whether that matters.

`reference` is what a model keeps of its training rows, and `batch` is what a check keeps of the
new ones. `detection` compares the two, and `report` puts the result in words.
"""
