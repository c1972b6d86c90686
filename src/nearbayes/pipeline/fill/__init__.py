"""`fill` and `Imputer`: which cells are filled, with what, and how they are written."""
