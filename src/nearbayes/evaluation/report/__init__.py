"""The HTML report and the drift page.

`summary` computes what the report needs beyond the evaluation. The `*_overview` and `*_sections`
modules word it as `blocks`, with figures from the `*_charts` modules. `page` puts them in order and
fills the template.
"""
