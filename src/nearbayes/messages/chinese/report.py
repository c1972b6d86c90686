"""Chinese for the report and its charts."""

SENTENCES = {
    "(other)": "（其他）",
    "Drawing": "绘图中",
    "accuracy, with its 95% interval": "准确率及其 95% 区间",
    "predicted": "预测类别",
    "true": "真实类别",
    "neighbours (k)": "近邻数 k",
    "error rate": "错误率",
    "best: k = {k}": "最优：k = {k}",
    "as good, within chance": "与最优无显著差别",
    "probability given to the prediction": "模型给出的概率",
    "predictions that were right": "实际正确的比例",
    "ideal": "理想情况",
    "Summarising": "汇总中",
    "The test rows cover only {tested} of {count} classes.": (
        "测试行只覆盖了 {count} 个类别中的 {tested} 个。"
    ),
    "The best model predicts {target} correctly for {accuracy} of unseen rows.": (
        "最好的模型预测“{target}”，在未见过的行上准确率为 {accuracy}。"
    ),
    "No model predicts {target} clearly better than a guess.": (
        "预测“{target}”时，没有模型明显好于直接猜。"
    ),
    "Always answering “{label}” would score {accuracy}.": (
        "如果总是回答“{label}”，准确率为 {accuracy}。"
    ),
    "The most telling column is “{name}”.": "区分力最强的列是“{name}”。",
    "The hardest class is “{label}”: {recall} of its rows are recognised.": (
        "最难识别的类别是“{label}”，有 {recall} 被正确识别。"
    ),
    "best model": "最好的模型",
    "errors": "错误数",
    "classes": "类别数",
    "columns used": "使用的列",
    "Check before relying on this": "采信结果之前请先核对",
    "{count:,} more: see `nearbayes inspect`.": "另有 {count:,} 项，见 `nearbayes inspect`。",
    "The columns": "各列概况",
    "“Tells” is the share of the uncertainty about {target} that a column removes on its own.": (
        "“区分力”指单凭这一列，能消除“{target}”多大比例的不确定性。"
    ),
    "tells": "区分力",
    "kind": "类型",
    "blanks": "空值",
    "distinct": "不同值",
    "values": "取值",
    "Left out: {reason}.": "未使用：{reason}。",
    "How the models compare": "模型对比",
    "knn lets the most similar rows vote, bayes adds up evidence column by column, and auto "
    "blends the two. The baseline always answers with the commonest class.": (
        "knn 让最相似的行投票，bayes 逐列累加证据，auto 融合两者。基线总是回答最常见的类别。"
    ),
    "model": "模型",
    "95% interval": "95% 区间",
    "balanced": "平衡准确率",
    "log loss": "对数损失",
    "Balanced accuracy counts every class alike. Log loss scores the probabilities, and lower "
    "is better.": "平衡准确率对各类别一视同仁。对数损失衡量概率的好坏，越低越好。",
    "Which classes {model} confuses": "{model} 容易混淆哪些类别",
    "Recall is the share of a class's rows that were recognised. Precision is the share of its "
    "predictions that were right.": (
        "召回率是某类别的行中被正确识别的比例；精确率是预测为该类别的行中正确的比例。"
    ),
    "The matrix shows the {count} classes with the most mistakes.": (
        "矩阵只显示错误最多的 {count} 个类别。"
    ),
    "hardest classes": "最难的类别",
    "rows": "行数",
    "recall": "召回率",
    "precision": "精确率",
    "How many neighbours to ask": "该取多少个近邻",
    "The error of knn when each row is predicted from all the others. A small k follows noise, "
    "and a large one blurs the classes.": (
        "用其余各行预测每一行时 knn 的错误率。k 太小易受噪声影响，太大则会模糊类别的界限。"
    ),
    "Whether to trust the probabilities": "概率是否可信",
    "Predictions made with 80% should be right 80% of the time. Below the dashed line, a model "
    "is too sure of itself.": (
        "概率为 80% 的预测，应当有 80% 是对的。落在虚线下方，说明模型过于自信。"
    ),
    "The most telling columns, class by class": "区分力最强的列在各类别中的分布",
    "The more the classes differ here, the more the column helps.": (
        "各类别的分布差别越大，这一列就越有用。"
    ),
    "Only the {count} commonest classes are drawn.": "只画出最常见的 {count} 个类别。",
    "Where the classes lie": "各类别所在的区域",
    "Each dot is a row. The background is what {model} predicts when it learns from the drawn "
    "columns alone.": "每个点是一行数据。背景色是 {model} 只用图中的列训练后给出的预测。",
    "The dots are a sample.": "图中的点是抽样。",
    "The most confident mistakes": "最有把握却预测错的行",
    "Each is explained by the model that made it, which had not seen the row. Check these rows "
    "first: a confident mistake is often a wrong label.": (
        "每条解释都来自犯错的那个模型，它训练时没见过这一行。建议先核对这些行：很有把握却出错，往往"
        "是标签有误。"
    ),
    "{model} made 0 errors of {rows:,}.": "{model} 在 {rows:,} 行中没有出错。",
    "Row {row} is labelled “{label}”, but was predicted to be “{predicted}” ({probability}).": (
        "第 {row} 行的标签是“{label}”，却被预测为“{predicted}”（{probability}）。"
    ),
}
