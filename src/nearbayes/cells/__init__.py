"""Type inference and parsing: from cells as people write them to numbers, dates and categories.

Every file format, and every frame with text in it, takes the same three steps:

1. `RawColumn.count_cells` counts what one batch of a column looks like. The `CellCounts` add up.
2. `TypeInference` turns the counts of all columns into a `ColumnParser` for each.
3. `RawColumn.parse` applies the parser, and reports the `UnparsedCells`.
"""
