"""Chinese for large tables, clusters and model files."""

SENTENCES = {
    "Finding categories": "查找分类取值",
    "Auditing columns": "检查各列",
}
