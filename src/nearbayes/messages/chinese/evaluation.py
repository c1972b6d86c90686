"""Chinese for evaluations."""

SENTENCES = {
    "No clear winner: no model is clearly more accurate than the baseline, which always answers "
    "with the commonest class.": (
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
    "Confusion matrix (true class down, predicted across):": (
        "混淆矩阵（行为真实类别，列为预测类别）："
    ),
    "accuracy": "准确率",
    "{model} chose {setting} = {low}.": "{model} 选择了 {setting} = {low}。",
    "{model} chose {setting} from {low} to {high}, fold by fold.": (
        "{model} 在各折中选择的 {setting} 介于 {low} 与 {high} 之间。"
    ),
    "{model} made 1 error of {rows:,} ({rate}): row {wrong}": (
        "{model} 在 {rows:,} 行中错了 1 行（{rate}），行号：{wrong}"
    ),
    "{model} made {errors:,} errors of {rows:,} ({rate}): rows {wrong}": (
        "{model} 在 {rows:,} 行中错了 {errors:,} 行（{rate}），行号：{wrong}"
    ),
    "Lowest recall among {count:,} classes (--json has all):": (
        "{count:,} 个类别中召回率最低的（全部见 --json）："
    ),
    "class": "类别",
    "Commonest mistakes:": "最常见的错误：",
    "Evaluating": "评估中",
    "Counting": "计数中",
    "Testing": "测试中",
    "Splitting": "划分数据",
    "If the file is sorted by label, drop --no-shuffle.": (
        "如果文件按标签排序，请去掉 --no-shuffle。"
    ),
    "The training rows lack these classes, so none is predicted: {names}.": (
        "训练行中没有这些类别，因此不会预测出它们：{names}。"
    ),
    "The test rows lack these classes, so the scores skip them: {names}.": (
        "测试行中没有这些类别，因此得分不含它们：{names}。"
    ),
}
