"""From a path to blocks of cells under their column names. Nothing here types a cell."""
