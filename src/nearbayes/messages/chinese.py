"""Simplified Chinese for every sentence given to `say`. A test keeps the two in step."""

CHINESE = {
    # Reading and auditing a table
    "Left out {names}: {reason}. To keep a column, name it in --use (in Python, `use`).": (
        "未使用 {names}：{reason}。如需保留某列，请用 --use 指定（Python 中为 `use`）。"
    ),
    "Column {column}: read {words} as blank ({places}; {count} in all). To keep words, use "
    "--categorical (categorical= in Python).": (
        "“{column}”列：{words} 已按空值读取（{places}；共 {count} 处）。如需保留文字，请用 "
        "--categorical（Python 中为 categorical=）。"
    ),
    "{place}: a quoted cell runs over {count} lines that look like rows. If they are, remove "
    "the quotes.": (
        "{place}：一个带引号的单元格跨越了 {count} 行，而它们看起来是数据行。如果确实是，"
        "请去掉引号。"
    ),
    "separated by commas": "逗号分隔",
    "separated by tabs": "制表符分隔",
    "separated by spaces": "空格分隔",
    "no separator": "无分隔符",
    "separated by {mark}": "以 {mark} 分隔",
    "row {number}": "第 {number} 行",
    "line {number}": "第 {number} 行",
    "left out as units or a second header": "视为单位行或第二行表头，已略去",
    "left out as totals": "视为合计行，已略去",
    "left out as a comment or footnote": "视为注释或脚注，已略去",
    "left out as a repeat of the header": "视为重复的表头，已略去",
    "cells outside the named columns were ignored": "已忽略表头范围之外的单元格",
    "too few cells, so the last columns were read as blank": "单元格不足，末尾的列按空值读取",
    " and {count} more": "及另外 {count} 行",
    "{file}, line {line}{more}: {reason}.": "{file} 第 {line} 行{more}：{reason}。",
    "header on line {line}": "表头在第 {line} 行",
    "no header": "无表头",
    "title rows skipped: {count}": "跳过 {count} 行标题",
    "standard input": "标准输入",
    "{folder}: not read as parts: {names}.": "{folder}：以下文件未作为数据读取：{names}。",
    "sheet {name}": "工作表 {name}",
    "{file}: read sheet {name}, and not {others}. To choose, use --sheet (sheet= in Python).": (
        "{file}：读取了工作表 {name}，未读取 {others}。如需选择，请用 --sheet（Python 中为 "
        "sheet=）。"
    ),
    "Column {name!r} gives the label away. If it is not known at the time of prediction, drop "
    "it or use --ignore.": (
        "{name!r} 列泄露了标签。如果预测时还不知道它的值，请删去该列或用 --ignore。"
    ),
    "Column {name!r} has values that differ only in case, spaces or width, and they count as "
    "different: {values}.": (
        "{name!r} 列有些值只是大小写、空格或全半角不同，但仍算作不同的值：{values}。"
    ),
    "Classes with fewer than {least} rows are too small to evaluate: {classes}.": (
        "不足 {least} 行的类别太小，无法评估：{classes}。"
    ),
    "Repeated rows: {repeats:,} of {rows:,}. If they are copies by mistake, scores will look "
    "better than they are.": "{rows:,} 行中有 {repeats:,} 行重复。如果是误复制的，得分会虚高。",
    "Column {name!r} is a category, but all its values are numbers except {words}. If it holds "
    "amounts, make it a number column.": (
        "{name!r} 列是分类列，但除 {words} 外全是数字。如果它表示数量，请转为数值列。"
    ),
    "Column {column} mixes decimal points and decimal commas, and both were read. To allow "
    "only one, use --decimal (decimal= in Python).": (
        "“{column}”列混用了点和逗号作小数点，两种都已读取。如只允许一种，请用 --decimal（Python "
        "中为 decimal=）。"
    ),
    "Column {column}: the mark in {cell} was read as a thousands separator. If it is a decimal "
    "mark, give it as --decimal (decimal= in Python).": (
        "“{column}”列：{cell} 中的符号已按千位分隔符读取。如果它是小数点，请用 --decimal "
        "指定（Python 中为 decimal=）。"
    ),
    "Column {column} has a percent sign on only some numbers. 5% was read as 0.05, and 5 as 5.": (
        "“{column}”列只有部分数字带百分号：5% 读作 0.05，5 读作 5。"
    ),
    "Some labels differ only in case or spelling, and count as different classes: {labels}. "
    "If they mean the same, write them alike.": (
        "有些标签只是大小写或写法不同，却被当作不同的类别：{labels}。如果含义相同，请统一写法。"
    ),
    "The label {label!r} counts as a class. If it means that a row has no label, leave the "
    "cell empty.": ("标签 {label!r} 被当作一个类别。如果它表示没有标签，请把单元格留空。"),
    "read as data; if it names the columns, use --header": (
        "已按数据读取；如果这一行是列名，请用 --header"
    ),
    "Column {column}: dates of the form 15/03/24 were read with the year last. "
    "If it comes first, use --date-order ymd (date_order= in Python).": (
        "“{column}”列：形如 15/03/24 的日期已按年份在最后读取。如果年份在最前，请用 "
        "--date-order ymd（Python 中为 date_order=）。"
    ),
    "Column {column} was read with decimal commas, though others have points. If its cells "
    "are lists, use --categorical (categorical= in Python).": (
        "“{column}”列的逗号被当作小数点，而其他列用的是句点。如果它是多选答案，请用 "
        "--categorical （Python 中为 categorical=）。"
    ),
    "Column {column} was read as numbers in {unit}.": "“{column}”列已按数值读取，单位为 {unit}。",
    "Column {column}: day and month cannot be told apart in dates such as {cell}, which were "
    "read as {order}. To change that, use --date-order (date_order= in Python).": (
        "“{column}”列：{cell} 这样的日期分不清日和月，已按 {order} 读取。如需更改，请用 "
        "--date-order（Python 中为 date_order=）。"
    ),
    "Column {column} was read as categories because it holds {example!r}. If it holds amounts, "
    "use --numeric (numeric= in Python).": (
        "“{column}”列含有 {example!r}，已按分类列读取。如果它表示数量，请用 --numeric（Python "
        "中为 numeric=）。"
    ),
    "{count} parts": "{count} 个文件",
    "decimal comma": "逗号作小数点",
    "decimal point assumed: see --decimal": "假定点为小数点，见 --decimal",
    "dates as {order}": "日期顺序为 {order}",
    "labels in {column}": "标签列为“{column}”",
    "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).": (
        "已读取 {file}：{rows:,} 行，{columns:,} 列（{notes}）。"
    ),
    ", ": "，",
    "you asked to ignore it": "已指定忽略",
    "every cell is blank": "整列为空",
    "it is constant": "取值恒定",
    "it looks like an identifier or a row number": "像是编号或行号",
    "it is free text": "内容是自由文本",
    "Left out {count:,} of {rows:,} rows, which have no label.": (
        "共 {rows:,} 行，已略去没有标签的 {count:,} 行。"
    ),
    "Rows with no label in {column} were left out: {count}, the first on line {line}.": (
        "已略去“{column}”列没有标签的 {count} 行，最早的在第 {line} 行。"
    ),
    "Cells that a spreadsheet would run as formulas were given a leading apostrophe: {count}. "
    "Use --raw to write them unchanged.": (
        "有 {count} 个单元格会被电子表格当作公式执行，已在开头加上单引号。如需原样写入，请用 "
        "--raw。"
    ),
    # Commands
    "The auto model is fitted in this process, without the cluster.": (
        "auto 模型在本进程中训练，不使用集群。"
    ),
    "Saved to {path}.": "已保存到 {path}。",
    "column": "列名",
    "kind": "类型",
    "blanks": "空值",
    "distinct": "不同值",
    "used": "使用",
    "label": "标签",
    "yes": "是",
    "no": "否",
    "; read as blank: {words}": "；按空值读取：{words}",
    "values": "取值",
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
    "error rate": "错误率",
    "member": "子模型",
    "weight": "权重",
    "does equally well": "效果相当的 k",
    "class": "类别",
    "rows": "行数",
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
    "(Input columns not shown: {count}. A pipe or -o gets all.)": (
        "（另有 {count} 个输入列未显示，用管道或 -o 可得到全部。）"
    ),
    "Compiling for this processor. Later runs will start sooner.": (
        "正在为本机处理器编译，以后启动会更快。"
    ),
    "model": "模型",
    "errors": "错误数",
    "accuracy": "准确率",
    "95% interval": "95% 区间",
    "balanced": "平衡准确率",
    "log loss": "对数损失",
    "knn chose k = {k}.": "knn 选出 k = {k}。",
    "knn chose k from {low} to {high}, fold by fold.": "knn 在各折中选出的 k 为 {low} 至 {high}。",
    "{model} made 0 errors of {rows:,}.": "{model} 在 {rows:,} 行中没有出错。",
    "{model} made 1 error of {rows:,} ({rate}): row {wrong}": (
        "{model} 在 {rows:,} 行中错了 1 行（{rate}），行号：{wrong}"
    ),
    "{model} made {errors:,} errors of {rows:,} ({rate}): rows {wrong}": (
        "{model} 在 {rows:,} 行中错了 {errors:,} 行（{rate}），行号：{wrong}"
    ),
    "Lowest recall among {count:,} classes (--json has all):": (
        "{count:,} 个类别中召回率最低的（全部见 --json）："
    ),
    "precision": "精确率",
    "recall": "召回率",
    "Confusion matrix (true class down, predicted across):": (
        "混淆矩阵（行为真实类别，列为预测类别）："
    ),
    "Commonest mistakes:": "最常见的错误：",
    "true": "真实类别",
    "predicted": "预测类别",
    "number": "数值",
    "category": "分类",
    "date": "日期",
    "text": "文本",
    "naive Bayes": "朴素贝叶斯",
    "Bayes with correlations": "考虑相关性的贝叶斯",
    "neighbours, weighted columns": "近邻（列加权）",
    "neighbours, learned axes": "近邻（学习投影）",
    "{low} to {high}": "{low} 至 {high}",
    # Evaluation
    "No clear winner: no model is clearly more accurate than the baseline, which always "
    "answers with the commonest class.": (
        "没有明显的胜者：基线总是回答最常见的类别，而没有模型明显比它更准。"
    ),
    "No clear winner: {best} scores best, but its lead over {others} could be chance.": (
        "没有明显的胜者：{best} 得分最高，但领先 {others} 可能只是偶然。"
    ),
    " and ": " 和 ",
    "{best} is clearly more accurate than the baseline.": "{best} 明显比基线更准。",
    "{best} is clearly the most accurate.": "{best} 明显最准。",
    "baseline": "基线",
    "the test file": "来自测试文件",
    "a stratified hold-out, seed {seed}": "分层留出，随机种子 {seed}",
    "the first in the file": "取文件开头的行",
    "{n} stratified folds, seed {seed}": "分层 {n} 折，随机种子 {seed}",
    "{n} stratified folds in file order": "按文件顺序分层 {n} 折",
    "Predicting {target} for {rows:,} unseen rows ({how}).": (
        "对未参与训练的 {rows:,} 行预测“{target}”（{how}）。"
    ),
    "If the file is sorted by label, drop --no-shuffle.": (
        "如果文件按标签排序，请去掉 --no-shuffle。"
    ),
    "The training rows lack these classes, so none is predicted: {names}.": (
        "训练行中没有这些类别，因此不会预测出它们：{names}。"
    ),
    "The test rows lack these classes, so the scores skip them: {names}.": (
        "测试行中没有这些类别，因此得分不含它们：{names}。"
    ),
    # Explanations
    "(similar rows)": "（相似行）",
    "(prior)": "（先验）",
    "The same evidence, without the prior, by member of the blend:": (
        "同样的证据（不含先验），按子模型分解："
    ),
    "evidence": "证据",
    "alone": "单独判断",
    "The most similar training rows:": "最相似的训练行：",
    "(total)": "（合计）",
    "probability": "概率",
    "Add each member's weighted evidence to the log prior. The probabilities are in proportion "
    "to exp(total):": "把各子模型的加权证据加到对数先验上，概率与 exp(合计) 成正比：",
    "Step by step": "计算步骤",
    "Prediction: {label} ({share})": "预测：{label}（{share}）",
    "Next: {classes}": "其次：{classes}",
    "Flag {flag}: {reason}": "存疑标记 {flag}：{reason}",
    "most of this row is blank.": "这一行大部分为空。",
    "another class is almost as likely.": "另一个类别的可能性几乎一样大。",
    "much of the blend prefers another class.": "有相当一部分子模型倾向于别的类别。",
    "every class is ruled out, so the answer is the prior.": "所有类别都被排除，只能按先验作答。",
    "{column} is {value}, which no training row has.": (
        "“{column}”为 {value}，训练数据中没有这个值。"
    ),
    "{column} is {value}; training has {low} to {high}.": (
        "“{column}”为 {value}，而训练数据的范围是 {low} 至 {high}。"
    ),
    "no training row is like this one.": "没有与它相似的训练行。",
    "{one} does not go with {other}.": "{one} 与 {other} 不相称。",
    "(product)": "（乘积）",
    "Multiply each class's prior by the likelihood of each cell in that class:": (
        "用各类别的先验乘以每个取值在该类别下的似然："
    ),
    "Blanks, unseen categories and constant columns add nothing.": (
        "空值、未见过的取值和恒定的列不参与计算。"
    ),
    "Every product is 0, so the priors stand.": "乘积全为 0，因此沿用先验。",
    "Divide each product by their sum:": "用各乘积除以它们的和：",
    "(blank)": "（空）",
    "The model has seen only one class.": "模型只见过一个类别。",
    "({count:,} more columns)": "（其余 {count:,} 列）",
    "Evidence for {winner} against {rival}, in log odds:": (
        "“{winner}”相对于“{rival}”的证据（对数几率）："
    ),
    "value": "取值",
    "favours": "支持",
    "Explanations not shown: {count:,}.": "另有 {count:,} 条解释未显示。",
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
    "this row": "本行",
    "{row} and {count:,} tied": "{row} 及并列的 {count:,} 行",
    "row": "行号",
    "distance": "距离",
    "vote": "得票",
    "Farther neighbours not shown: {count:,}.": "另有 {count:,} 个较远的近邻未显示。",
    "Lesser columns not shown: {count:,}.": "另有 {count:,} 个次要的列未显示。",
    # The report
    "(other)": "（其他）",
    "accuracy, with its 95% interval": "准确率及其 95% 区间",
    "neighbours (k)": "近邻数 k",
    "best: k = {k}": "最优：k = {k}",
    "as good, within chance": "与最优无显著差别",
    "probability given to the prediction": "模型给出的概率",
    "predictions that were right": "实际正确的比例",
    "ideal": "理想情况",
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
    "classes": "类别数",
    "columns used": "使用的列",
    "Check before relying on this": "采信结果之前请先核对",
    "{count:,} more: see `nearbayes inspect`.": "另有 {count:,} 项，见 `nearbayes inspect`。",
    "The columns": "各列概况",
    "“Tells” is the share of the uncertainty about {target} that a column removes on its own.": (
        "“区分力”指单凭这一列，能消除“{target}”多大比例的不确定性。"
    ),
    "tells": "区分力",
    "Left out: {reason}.": "未使用：{reason}。",
    "How the models compare": "模型对比",
    "knn lets the most similar rows vote, bayes adds up evidence column by column, and auto "
    "blends the two. The baseline always answers with the commonest class.": (
        "knn 让最相似的行投票，bayes 逐列累加证据，auto 融合两者。基线总是回答最常见的类别。"
    ),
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
        "每条解释都来自犯错的那个模型，它训练时没见过这一行。建议先核对这些行：很有把握却出错，"
        "往往是标签有误。"
    ),
    "Row {row} is labelled “{label}”, but was predicted to be “{predicted}” ({probability}).": (
        "第 {row} 行的标签是“{label}”，却被预测为“{predicted}”（{probability}）。"
    ),
    # Progress
    "Fitting": "训练中",
    "Binning": "分箱中",
    "Indexing": "建立索引中",
    "Tuning": "调参中",
    "Predicting": "预测中",
    "Checking": "检查中",
    "Finding quantiles": "计算分位数",
    "Evaluating": "评估中",
    "Scaling": "缩放中",
    "Searching": "搜索中",
    "Drawing": "绘图中",
    "Summarising": "汇总中",
    "Counting": "计数中",
    "Testing": "测试中",
    "Splitting": "划分数据",
    "Writing shards": "写入分片",
    "Measuring the training rows": "测量训练行",
    "Sampling": "抽样中",
    "Finding categories": "查找分类取值",
    "Auditing columns": "检查各列",
    "Reading rows": "读取各行",
    "Encoding": "编码中",
    "Reading columns": "读取各列",
    "Reading": "读取中",
}
