"""Chinese for encoding and auditing a table."""

SENTENCES = {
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
    "Some labels differ only in case or spelling, and count as different classes: {labels}. If "
    "they mean the same, write them alike.": (
        "有些标签只是大小写或写法不同，却被当作不同的类别：{labels}。如果含义相同，请统一写法。"
    ),
    "The label {label!r} counts as a class. If it means that a row has no label, leave the cell "
    "empty.": "标签 {label!r} 被当作一个类别。如果它表示没有标签，请把单元格留空。",
    "Checking": "检查中",
    "Encoding": "编码中",
    "you asked to ignore it": "已指定忽略",
    "every cell is blank": "整列为空",
    "it is constant": "取值恒定",
    "it looks like an identifier or a row number": "像是编号或行号",
    "it is free text": "内容是自由文本",
    "(blank)": "（空）",
}
