"""Chinese for the models."""

SENTENCES = {
    "Indexing": "建立索引中",
    "Tuning": "调参中",
    "Binning": "分箱中",
    "Left out {count:,} of {rows:,} rows, which have no label.": (
        "共 {rows:,} 行，已略去没有标签的 {count:,} 行。"
    ),
    "Left out {names}: {reason}. To keep a column, name it in --use (in Python, `use`).": (
        "未使用 {names}：{reason}。如需保留某列，请用 --use 指定（Python 中为 `use`）。"
    ),
    "Scaling": "缩放中",
    "Searching": "搜索中",
}
