"""Chinese for explanations."""

SENTENCES = {
    "(similar rows)": "（相似行）",
    "(prior)": "（先验）",
    "The same evidence, without the prior, by member of the blend:": (
        "同样的证据（不含先验），按子模型分解："
    ),
    "member": "子模型",
    "weight": "权重",
    "evidence": "证据",
    "alone": "单独判断",
    "The most similar training rows:": "最相似的训练行：",
    "(total)": "（合计）",
    "probability": "概率",
    "Add each member's weighted evidence to the log prior. The probabilities are in proportion "
    "to exp(total):": "把各子模型的加权证据加到对数先验上，概率与 exp(合计) 成正比：",
    "(product)": "（乘积）",
    "Multiply each class's prior by the likelihood of each cell in that class:": (
        "用各类别的先验乘以每个取值在该类别下的似然："
    ),
    "Blanks, unseen categories and constant columns add nothing.": (
        "空值、未见过的取值和恒定的列不参与计算。"
    ),
    "Every product is 0, so the priors stand.": "乘积全为 0，因此沿用先验。",
    "Divide each product by their sum:": "用各乘积除以它们的和：",
    "Explanations not shown: {count:,}.": "另有 {count:,} 条解释未显示。",
    "Step by step": "计算步骤",
    "Prediction: {label} ({share})": "预测：{label}（{share}）",
    "Next: {classes}": "其次：{classes}",
    "Flag {flag}: {reason}": "存疑标记 {flag}：{reason}",
    "The model has seen only one class.": "模型只见过一个类别。",
    "({count:,} more columns)": "（其余 {count:,} 列）",
    "Evidence for {winner} against {rival}, in log odds:": (
        "“{winner}”相对于“{rival}”的证据（对数几率）："
    ),
    "column": "列名",
    "value": "取值",
    "favours": "支持",
    "this row": "本行",
    "{row} and {count:,} tied": "{row} 及并列的 {count:,} 行",
    "row": "行号",
    "label": "标签",
    "distance": "距离",
    "vote": "得票",
    "Farther neighbours not shown: {count:,}.": "另有 {count:,} 个较远的近邻未显示。",
    "Lesser columns not shown: {count:,}.": "另有 {count:,} 个次要的列未显示。",
    "The nearest training rows (k = {k}), with each column's share of the distance:": (
        "最近的训练行（k = {k}），以及各列在距离中的占比："
    ),
    "A tied vote goes to the nearest class, then to the commonest.": (
        "票数相同时，先取距离最近的类别，再取最常见的类别。"
    ),
    "The columns' costs give the distance to the nearest row:": (
        "由各列的差异得到与最近一行的距离："
    ),
    "A class's probability is its share of the votes:": "类别的概率就是它的得票比例：",
}
