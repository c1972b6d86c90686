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
    "Evaluating": "评估中",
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
