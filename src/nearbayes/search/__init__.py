"""Exact nearest-neighbour search. `ExactIndex` chooses one of five engines:

    BruteForceSearch      NumPy, for jobs that end before the kernels or a tree would be ready
    OneColumnSearch       a sorted array, for one column of numbers
    LowDimensionalSearch  a plain kd-tree, for two to six columns of numbers
    FilteredSearch        a kd-tree whose leaves are filtered in float32, or in bytes
    ProjectedSearch       the same on a PCA projection, for wide rows that vary in few directions

The first and the last two filter and then re-rank. A cheap score with a proven error bound rules
out most points. The rest, the candidates, get an exact distance in float64. So no neighbour is
lost, and every engine gives the same bits.

An "rdist" is scikit-learn's reduced distance: squared for Euclidean, and plain for Manhattan.
`nearbayes.kernels.search` defines the other terms.
"""
