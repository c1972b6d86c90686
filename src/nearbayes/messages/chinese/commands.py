"""Chinese for the commands."""

SENTENCES = {
    "Notice:": "提示：",
    "Saved to {path}.": "已保存到 {path}。",
    "Wrote {path} (rows: {rows:,}, flagged: {flagged:,}).": (
        "已写入 {path}（{rows:,} 行，其中 {flagged:,} 行存疑）。"
    ),
    "(Input columns not shown: {count}. A pipe or -o gets all.)": (
        "（另有 {count} 个输入列未显示，用管道或 -o 可得到全部。）"
    ),
    "number": "数值",
    "category": "分类",
    "date": "日期",
    "text": "文本",
    "{low} to {high}": "{low} 至 {high}",
}
