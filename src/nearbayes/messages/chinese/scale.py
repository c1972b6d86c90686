"""Chinese for large tables, clusters and model files."""

SENTENCES = {
    "Finding quantiles": "计算分位数",
    "Counting": "计数中",
    "Testing": "测试中",
    "Splitting": "划分数据",
    "Writing shards": "写入分片",
    "Measuring the training rows": "测量训练行",
    "Sampling": "抽样中",
    "Finding categories": "查找分类取值",
    "Auditing columns": "检查各列",
}
