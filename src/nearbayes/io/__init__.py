"""From files to typed tables, and from tables to files.

Reading: `inputs` finds the files, a reader from `formats` splits each into raw batches, `batches`
names their columns by `roles`, and `scan` infers the types and parses the batches into a `table`.
`reading` has the entry points.

Writing: `writing` has the entry point, and `overwriting` protects the files that exist.
"""
