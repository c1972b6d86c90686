"""The HTML report and the drift page.

`summary` computes what the report says, as plain data. The `*_charts` modules draw it, and `page`
fills the template.
"""
