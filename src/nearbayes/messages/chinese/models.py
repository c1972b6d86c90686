"""Chinese for the models."""

SENTENCES = {
    "Bayes with correlations": "考虑相关性的贝叶斯",
    "does equally well": "效果相当的 k",
    "in Bayes": "贝叶斯权重",
    "in distance": "距离占比",
    "much of the blend prefers another class.": "有相当一部分子模型倾向于别的类别。",
    "Predicting": "预测中",
    "naive Bayes": "朴素贝叶斯",
    "Indexing": "建立索引中",
    "neighbours, weighted columns": "近邻（列加权）",
    "neighbours, learned axes": "近邻（学习投影）",
    "Tuning": "调参中",
    "Binning": "分箱中",
    "Fitting": "训练中",
    "{name}: constant, so it adds nothing": "{name}：取值恒定，不起作用",
    "{name}: a normal distribution in each class": "{name}：各类别的正态分布",
    "spread (days)": "标准差（天）",
    "spread": "标准差",
    "mean": "均值",
    "{name}: a smoothed density in each class": "{name}：各类别的核密度估计",
    "lower quartile": "下四分位数",
    "median": "中位数",
    "upper quartile": "上四分位数",
    "{name}: the probability of each value, given the class": "{name}：给定类别时各取值的概率",
    "The commonest of {count:,} values (--json has all):": (
        "共 {count:,} 个取值，以下为最常见的（全部见 --json）："
    ),
    "Finding quantiles": "计算分位数",
    "every class is ruled out, so the answer is the prior.": "所有类别都被排除，只能按先验作答。",
    "Left out {count:,} of {rows:,} rows, which have no label.": (
        "共 {rows:,} 行，已略去没有标签的 {count:,} 行。"
    ),
    "Left out {names}: {reason}. To keep a column, name it in --use (in Python, `use`).": (
        "未使用 {names}：{reason}。如需保留某列，请用 --use 指定（Python 中为 `use`）。"
    ),
    "The {model} model is fitted in this process, without the cluster.": (
        "{model} 模型在本进程中训练，不使用集群。"
    ),
    "used": "使用",
    "yes": "是",
    "no": "否",
    "; read as blank: {words}": "；按空值读取：{words}",
    "Left out {name!r}: {reason}.": "未使用 {name!r}：{reason}。",
    "To keep a column, name it in --use.": "如需保留某列，请用 --use 指定。",
    "Compiling for this processor. Later runs will start sooner.": (
        "正在为本机处理器编译，以后启动会更快。"
    ),
    "Measuring the training rows": "测量训练行",
    "Chose k = {k} by leave-one-out; it is clearly the best.": (
        "留一法选出 k = {k}，明显优于其他取值。"
    ),
    "Chose k = {k} by leave-one-out; k from {low} to {high} does equally well.": (
        "留一法选出 k = {k}；k 取 {low} 至 {high} 效果相当。"
    ),
    "Writing shards": "写入分片",
    "Scaling": "缩放中",
    "Sampling": "抽样中",
    "Searching": "搜索中",
    "{model} model of {target} (rows: {rows:,}, columns: {columns:,}, classes: {classes:,}).": (
        "预测“{target}”的 {model} 模型（{rows:,} 行，{columns:,} 列，{classes:,} 个类别）。"
    ),
    "the label": "标签",
    "prior": "先验",
    "share": "占比",
    "Settings: {settings}": "设置：{settings}",
    "{column} is {value}; training has {low} to {high}.": (
        "“{column}”为 {value}，而训练数据的范围是 {low} 至 {high}。"
    ),
    "{column} is {value}, which no training row has.": (
        "“{column}”为 {value}，训练数据中没有这个值。"
    ),
    "no training row is like this one.": "没有与它相似的训练行。",
    "{one} does not go with {other}.": "{one} 与 {other} 不相称。",
    "most of this row is blank.": "这一行大部分为空。",
    "another class is almost as likely.": "另一个类别的可能性几乎一样大。",
}
