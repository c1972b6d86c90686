"""Chinese for the commands."""

SENTENCES = {
    "The auto model is fitted in this process, without the cluster.": (
        "auto 模型在本进程中训练，不使用集群。"
    ),
    "Fitting": "训练中",
    "Saved to {path}.": "已保存到 {path}。",
    "used": "使用",
    "yes": "是",
    "no": "否",
    "; read as blank: {words}": "；按空值读取：{words}",
    "Left out {name!r}: {reason}.": "未使用 {name!r}：{reason}。",
    "To keep a column, name it in --use.": "如需保留某列，请用 --use 指定。",
    "{model} model of {target} (rows: {rows:,}, columns: {columns:,}, classes: {classes:,}).": (
        "预测“{target}”的 {model} 模型（{rows:,} 行，{columns:,} 列，{classes:,} 个类别）。"
    ),
    "the label": "标签",
    "Chose k = {k} by leave-one-out; it is clearly the best.": (
        "留一法选出 k = {k}，明显优于其他取值。"
    ),
    "Chose k = {k} by leave-one-out; k from {low} to {high} does equally well.": (
        "留一法选出 k = {k}；k 取 {low} 至 {high} 效果相当。"
    ),
    "Settings: {settings}": "设置：{settings}",
    "does equally well": "效果相当的 k",
    "class": "类别",
    "prior": "先验",
    "share": "占比",
    "in Bayes": "贝叶斯权重",
    "in distance": "距离占比",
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
    "Notice:": "提示：",
    "Wrote {path} (rows: {rows:,}, flagged: {flagged:,}).": (
        "已写入 {path}（{rows:,} 行，其中 {flagged:,} 行存疑）。"
    ),
    "Predicting": "预测中",
    "(Input columns not shown: {count}. A pipe or -o gets all.)": (
        "（另有 {count} 个输入列未显示，用管道或 -o 可得到全部。）"
    ),
    "Compiling for this processor. Later runs will start sooner.": (
        "正在为本机处理器编译，以后启动会更快。"
    ),
    "accuracy": "准确率",
    "knn chose k = {k}.": "knn 选出 k = {k}。",
    "knn chose k from {low} to {high}, fold by fold.": "knn 在各折中选出的 k 为 {low} 至 {high}。",
    "{model} made 1 error of {rows:,} ({rate}): row {wrong}": (
        "{model} 在 {rows:,} 行中错了 1 行（{rate}），行号：{wrong}"
    ),
    "{model} made {errors:,} errors of {rows:,} ({rate}): rows {wrong}": (
        "{model} 在 {rows:,} 行中错了 {errors:,} 行（{rate}），行号：{wrong}"
    ),
    "Lowest recall among {count:,} classes (--json has all):": (
        "{count:,} 个类别中召回率最低的（全部见 --json）："
    ),
    "Confusion matrix (true class down, predicted across):": (
        "混淆矩阵（行为真实类别，列为预测类别）："
    ),
    "Commonest mistakes:": "最常见的错误：",
    "number": "数值",
    "category": "分类",
    "date": "日期",
    "text": "文本",
    "naive Bayes": "朴素贝叶斯",
    "Bayes with correlations": "考虑相关性的贝叶斯",
    "neighbours, weighted columns": "近邻（列加权）",
    "neighbours, learned axes": "近邻（学习投影）",
    "{low} to {high}": "{low} 至 {high}",
}
