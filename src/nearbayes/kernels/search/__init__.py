"""The kernels of exact nearest-neighbour search. `nearbayes.search` describes the method.

    kdtree           building the tree, and finding a query's place in it
    coordinates      rows as float32 coordinates, as quantised bytes, or projected
    bounds           the data of the two filters, and the scores that no neighbour can exceed
    filters          scoring boxes and leaves in float32 or in bytes (with `byte_simd`)
    candidates       queueing the points that pass, and re-ranking them exactly
    top_k            the exact distance, and each query's k smallest
    traversal        the main loop, which joins all of those
    low_dimensional  a plain kd-tree search, without filters, for few columns (with `sorting`)
    one_column       a binary search and a merge, for one column

The terms that they share:

    point   a distinct row, known by its position in the tree's order
    rdist   scikit-learn's "reduced distance": squared for Euclidean, and plain for Manhattan
    radius  the k-th smallest rdist so far, widened to include ties
    score   a filter's cheap estimate of an rdist
    panel   as many consecutive points as a SIMD vector has lanes, stored column by column
    group   queries that traverse the tree together; `member` is a query's position in its group
    tile    TILE queries of a group that are scored together, in registers

Indices are cast to uint64, or read with `item`, to spare Numba's test for a negative index.
Constant arguments are cast to int64, or Numba would compile a helper again for each constant.
"""
