"""The HTML report and the drift page.

`summary` computes what the report needs beyond the evaluation. `opening` words its first screen,
and the `*_sections` modules the rest, with figures from the `*_charts` modules. `page` puts them in
order and fills the template.
"""
