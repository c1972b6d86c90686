"""The scorecard: a baseline plus a sum of lookup tables, each over one to three columns.

It is a generalised additive model (GAM) with interactions, like an explainable boosting machine.
`training` has the recipe, whose steps are:

1. `binning` and `binned`: bin every column, and put columns, levels and classes in canonical order.
   With a limit on bins, `round_edges` and `coarse_binning` choose them.
2. `basis`, `main_effects` and `regularization`: fit a smooth curve for each column, by penalised
   regression. A numeric target goes through `standardization`, and is solved by `least_squares`.
3. `boosting` and `bagging`: fit the residuals with oblivious trees, by histogram gradient boosting.
4. `purification`: turn the trees into tables, and move their main effects into the curves.
5. `agreement`: weigh the trees, and their interactions, by how far the folds agree that they help.
6. `missing_values`: calibrate the scores of rows with unknown cells.

`monotone` explains how each step keeps the monotone `constraints`.
The result is a `card.Scorecard`, which needs none of those modules but `binning` to predict.
"""
