"""File formats. Each reads a file into batches of raw cells; none of them infers a type.

`base.FileReader` is the interface, and `registry` lists its subclasses.
"""
