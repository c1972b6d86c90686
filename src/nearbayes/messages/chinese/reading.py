"""Chinese for reading and writing files."""

SENTENCES = {
    "Column {column}: read {words} as blank ({places}; {count} in all). To keep words, use "
    "--categorical (categorical= in Python).": (
        "“{column}”列：{words} 已按空值读取（{places}；共 {count} 处）。如需保留文字，请用 "
        "--categorical（Python 中为 categorical=）。"
    ),
    "Column {column}: dates of the form 15/03/24 were read with the year last. If it comes "
    "first, use --date-order ymd (date_order= in Python).": (
        "“{column}”列：形如 15/03/24 的日期已按年份在最后读取。如果年份在最前，请用 --date-order "
        "ymd（Python 中为 date_order=）。"
    ),
    "decimal comma": "逗号作小数点",
    "decimal point assumed: see --decimal": "假定点为小数点，见 --decimal",
    "dates as {order}": "日期顺序为 {order}",
    "Column {column} was read with decimal commas, though others have points. If its cells are "
    "lists, use --categorical (categorical= in Python).": (
        "“{column}”列的逗号被当作小数点，而其他列用的是句点。如果它是多选答案，请用 --categorical "
        "（Python 中为 categorical=）。"
    ),
    "Column {column} mixes decimal points and decimal commas, and both were read. To allow only "
    "one, use --decimal (decimal= in Python).": (
        "“{column}”列混用了点和逗号作小数点，两种都已读取。如只允许一种，请用 --decimal（Python 中"
        "为 decimal=）。"
    ),
    "Column {column}: the mark in {cell} was read as a thousands separator. If it is a decimal "
    "mark, give it as --decimal (decimal= in Python).": (
        "“{column}”列：{cell} 中的符号已按千位分隔符读取。如果它是小数点，请用 --decimal 指定（"
        "Python 中为 decimal=）。"
    ),
    "Column {column} has a percent sign on only some numbers. 5% was read as 0.05, and 5 as 5.": (
        "“{column}”列只有部分数字带百分号：5% 读作 0.05，5 读作 5。"
    ),
    "Column {column} was read as numbers in {unit}.": "“{column}”列已按数值读取，单位为 {unit}。",
    "Column {column}: day and month cannot be told apart in dates such as {cell}, which were "
    "read as {order}. To change that, use --date-order (date_order= in Python).": (
        "“{column}”列：{cell} 这样的日期分不清日和月，已按 {order} 读取。如需更改，请用 "
        "--date-order（Python 中为 date_order=）。"
    ),
    "Column {column} was read as categories because it holds {example!r}. If it holds amounts, "
    "use --numeric (numeric= in Python).": (
        "“{column}”列含有 {example!r}，已按分类列读取。如果它表示数量，请用 --numeric（Python 中为 "
        "numeric=）。"
    ),
    "{place}: a quoted cell runs over {count} lines that look like rows. If they are, remove "
    "the quotes.": (
        "{place}：一个带引号的单元格跨越了 {count} 行，而它们看起来是数据行。如果确实是，请去掉引"
        "号。"
    ),
    "separated by commas": "逗号分隔",
    "separated by tabs": "制表符分隔",
    "separated by spaces": "空格分隔",
    "no separator": "无分隔符",
    "separated by {mark}": "以 {mark} 分隔",
    "header on line {line}": "表头在第 {line} 行",
    "no header": "无表头",
    "title rows skipped: {count}": "跳过 {count} 行标题",
    "line {number}": "第 {number} 行",
    "left out as units or a second header": "视为单位行或第二行表头，已略去",
    "read as data; if it names the columns, use --header": (
        "已按数据读取；如果这一行是列名，请用 --header"
    ),
    "left out as totals": "视为合计行，已略去",
    "left out as a comment or footnote": "视为注释或脚注，已略去",
    "left out as a repeat of the header": "视为重复的表头，已略去",
    "cells outside the named columns were ignored": "已忽略表头范围之外的单元格",
    "too few cells, so the last columns were read as blank": "单元格不足，末尾的列按空值读取",
    " and {count} more": "及另外 {count} 行",
    "{file}, line {line}{more}: {reason}.": "{file} 第 {line} 行{more}：{reason}。",
    "row {number}": "第 {number} 行",
    "standard input": "标准输入",
    "{folder}: not read as parts: {names}.": "{folder}：以下文件未作为数据读取：{names}。",
    "{file}: read sheet {name}, and not {others}. To choose, use --sheet (sheet= in Python).": (
        "{file}：读取了工作表 {name}，未读取 {others}。如需选择，请用 --sheet（Python 中为 sheet="
        "）。"
    ),
    "sheet {name}": "工作表 {name}",
    "Reading columns": "读取各列",
    "Reading rows": "读取各行",
    "like= takes a fitted classifier, such as one that `fit` or `load` returned.": (
        "like= 需要一个已训练的分类器，例如 `fit` 或 `load` 的返回值。"
    ),
    "Reading": "读取中",
    "{count} parts": "{count} 个文件",
    "labels in {column}": "标签列为“{column}”",
    "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).": (
        "已读取 {file}：{rows:,} 行，{columns:,} 列（{notes}）。"
    ),
    ", ": "，",
    "These rows were read with a guessed {setting}, and the model's is {known!r}. Read them "
    "with read_table(path, like=model).": (
        "读取这些行时 {setting} 是猜测的，而模型用的是 {known!r}。请用 read_table(path, "
        "like=model) 读取。"
    ),
    "Rows with no label in {column} were left out: {count}, the first on line {line}.": (
        "已略去“{column}”列没有标签的 {count} 行，最早的在第 {line} 行。"
    ),
    "Cells that a spreadsheet would run as formulas were given a leading apostrophe: {count}. "
    "Use --raw to write them unchanged.": (
        "有 {count} 个单元格会被电子表格当作公式执行，已在开头加上单引号。如需原样写入，请用 --raw"
        "。"
    ),
}
