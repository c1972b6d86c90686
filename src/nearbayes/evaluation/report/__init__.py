"""The report: a plain summary of a table and its evaluation, then charts and a page from it."""
