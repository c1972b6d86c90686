"""Chinese for reading and writing files."""

SENTENCES = {
    "Column {column}: read {words} as blank ({places}; {count} in all). To keep words, use "
    "--categorical (categorical= in Python).": (
        "“{column}”列：{words} 已按空值读取（{places}；共 {count} 处）。如需保留文字，请用 "
        "--categorical（Python 中为 categorical=）。"
    ),
    "Column {column!r}, {place}: {cell!r} is infinite, and no distance or density can use that. "
    "Correct the cell, or read it as blank with --missing={cell} (missing= in Python).": (
        "{column!r} 列，{place}：{cell!r} 是无穷大，无法用于距离或密度。请更正该单元格，或用 "
        "--missing={cell}（Python 中为 missing=）按空值读取。"
    ),
    "The decimal mark (--decimal) is '.' or ',', not {value!r}.": (
        "小数点（--decimal）只能是 '.' 或 ','，不能是 {value!r}。"
    ),
    "The date order (--date-order) is dmy, mdy or ymd, not {value!r}.": (
        "日期顺序（--date-order）只能是 dmy、mdy 或 ymd，不能是 {value!r}。"
    ),
    "Column {column!r} holds dates, but is a number column. If the training file had Excel's "
    "counts of days, format them as dates and fit again.": (
        "{column!r} 列是数值列，却含有日期。如果训练文件里是 Excel 的日期序列号，请把它们设为日期格"
        "式后重新训练。"
    ),
    "Column {column}: dates of the form 15/03/24 were read with the year last. If it comes "
    "first, use --date-order ymd (date_order= in Python).": (
        "“{column}”列：形如 15/03/24 的日期已按年份在最后读取。如果年份在最前，请用 --date-order "
        "ymd（Python 中为 date_order=）。"
    ),
    "decimal comma": "逗号作小数点",
    "decimal point assumed: see --decimal": "假定点为小数点，见 --decimal",
    "dates as {order}": "日期顺序为 {order}",
    "Column {column!r} has numbers in {unit}, but the model learned it in {known}. Convert them "
    "to {known}.": "{column!r} 列的单位是 {unit}，而模型训练时用的是 {known}。请换算为 {known}。",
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
    "Column {name!r} has some dates with the day first and some with the month first. Correct "
    "them, or choose with --date-order dmy or mdy (date_order= in Python), and the others are "
    "read as blank.": (
        "{name!r} 列的日期有的日在前，有的月在前。请更正，或用 --date-order dmy 或 mdy（Python 中为"
        " date_order=）选定一种，其余将按空值读取。"
    ),
    "Column {column}: day and month cannot be told apart in dates such as {cell}, which were "
    "read as {order}. To change that, use --date-order (date_order= in Python).": (
        "“{column}”列：{cell} 这样的日期分不清日和月，已按 {order} 读取。如需更改，请用 "
        "--date-order（Python 中为 date_order=）。"
    ),
    "Column {column}: NA was read as blank, though it looks like the other values. To keep it, "
    "name the blanks with --missing (missing= in Python).": (
        "“{column}”列：NA 已按空值读取，但它与其他取值很像。如需保留，请用 --missing（Python 中为 "
        "missing=）指定哪些词表示空值。"
    ),
    "Column {column} was read as categories because it holds {example!r}. If it holds amounts, "
    "use --numeric (numeric= in Python).": (
        "“{column}”列含有 {example!r}，已按分类列读取。如果它表示数量，请用 --numeric（Python 中为 "
        "numeric=）。"
    ),
    "{file}: the weights of its rows were ignored.": "{file}：已忽略各行的权重。",
    "line {number}": "第 {number} 行",
    "{place}: this attribute is not numeric, nominal, string or date. Remove it, or save the "
    "table as CSV.": (
        "{place}：该属性不是 numeric、nominal、string 或 date 类型。请删除它，或把表格另存为 CSV。"
    ),
    "{place}: a sparse row holds pairs of an index below {width} and a value. Correct it.": (
        "{place}：稀疏行应由成对的下标（小于 {width}）和取值组成。请更正。"
    ),
    "{place} has {count} cells where the table has {width}. Remove the extra ones, put quotes "
    "around a cell that holds the separator, or name the right one with --separator (separator= "
    "in Python); space stands for runs of spaces and tabs.": (
        "{place}有 {count} 个单元格，而表格有 {width} 列。请删除多余的单元格，给含分隔符的单元格加"
        "上引号，或用 --separator（Python 中为 separator=）指定正确的分隔符；space 表示连续的空格和"
        "制表符。"
    ),
    "{place} has fewer cells than the table's {width}, and spaces do not show which are blank. "
    "Write ? in each blank cell, and put quotes around a name that holds a space.": (
        "{place}的单元格少于表格的 {width} 列，而空格无法表明哪些是空值。请在每个空单元格里写 ?，并"
        "给含空格的名称加上引号。"
    ),
    "{place} is binary, or is not {encoding} text. Give a CSV, xlsx, Parquet or JSON Lines "
    "file, or name the encoding with --encoding (encoding= in Python), such as gb18030, big5 or "
    "utf-16-le.": (
        "{place} 是二进制数据，或不是 {encoding} 文本。请提供 CSV、xlsx、Parquet 或 JSON Lines 文"
        "件，或用 --encoding（Python 中为 encoding=）指定编码，如 gb18030、big5 或 utf-16-le。"
    ),
    "{file} is a web page or XML, as some programs' .xls exports are. Open it in a spreadsheet, "
    "and save it as xlsx or CSV.": (
        "{file} 是网页或 XML（有些程序导出的 .xls 就是如此）。请用电子表格软件打开，另存为 xlsx 或 "
        "CSV。"
    ),
    "{place}: a quoted cell runs over {count} lines that look like rows. If they are, use "
    "--quote none (quote= in Python).": (
        "{place}：一个带引号的单元格跨越了 {count} 行，而它们看起来是数据行。如果确实是，请用 "
        "--quote none（Python 中为 quote=）。"
    ),
    "{place} is longer than the limit of {limit:,} characters. A table has one row on each line.": (
        "{place}超过了 {limit:,} 个字符的上限。表格的每条记录应各占一行。"
    ),
    "{place}: a quote opens and is never closed. If quotes are only text in this file, use "
    "--quote none (quote= in Python). Inside a quoted cell, write a quote twice.": (
        "{place}：引号没有闭合。如果此文件中的引号只是普通文字，请用 --quote none（Python 中为 "
        "quote=）。在带引号的单元格内，引号要连写两次。"
    ),
    "separated by commas": "逗号分隔",
    "separated by tabs": "制表符分隔",
    "separated by spaces": "空格分隔",
    "no separator": "无分隔符",
    "separated by {mark}": "以 {mark} 分隔",
    "{file}, line {line} is not a JSON {kind}. JSON Lines has one whole record on each line.": (
        "{file} 第 {line} 行不是 JSON {kind}。JSON Lines 的每一行应是一条完整的记录。"
    ),
    "object": "对象",
    "array": "数组",
    "{file} is JSON, but not one table. Save it with one record on each line, as pandas does "
    'with orient="records", lines=True.': (
        '{file} 是 JSON，但不是一张表。请保存为每行一条记录，如 pandas 的 orient="records", '
        "lines=True。"
    ),
    "header on line {line}": "表头在第 {line} 行",
    "no header": "无表头",
    "title rows skipped: {count}": "跳过 {count} 行标题",
    "left out as units or a second header; if it is data, use --header-rows 1": (
        "视为单位行或第二行表头，已略去；如果它是数据，请用 --header-rows 1"
    ),
    "read as a header; if it is data, use --no-header": (
        "已按表头读取；如果它是数据，请用 --no-header"
    ),
    "one name too few, so the first column was taken to have none": (
        "列名少了一个，已视为第一列没有列名"
    ),
    "looks like totals, but was read as a row": "看起来是合计行，但已按数据行读取",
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
    "{file} has {count:,} columns, and the limit is {limit:,}. A table needs one row for each "
    "case and one column for each measurement.": (
        "{file} 有 {count:,} 列，上限为 {limit:,}。表格应当每个样本一行，每项测量一列。"
    ),
    "{file} is sparse, and its {columns:,} columns fill more than the limit of {limit:,} cells. "
    "Keep fewer columns or rows.": (
        "{file} 是稀疏文件，其 {columns:,} 列展开后超过了 {limit:,} 个单元格的上限。请减少列数或行"
        "数。"
    ),
    "{file} unpacks to more than {limit:,.0f} MB, the limit for a file of its size. If it "
    "really is that large, save it as a plain CSV file and read that.": (
        "{file} 解压后超过 {limit:,.0f} MB，这是该大小的文件的上限。如果它确实这么大，请另存为普通 "
        "CSV 文件再读取。"
    ),
    "{place}: a cell is longer than the limit of {limit:,} characters. Shorten it. If a quote "
    "there is only text, use --quote none (quote= in Python).": (
        "{place}：有单元格超过了 {limit:,} 个字符的上限，请缩短。如果那里的引号只是普通文字，请用 "
        "--quote none（Python 中为 quote=）。"
    ),
    "The separator (--separator) is {value!r}. Give one character, or tab, or space.": (
        "分隔符（--separator）是 {value!r}。请给出一个字符，或 tab、space。"
    ),
    "header is {value!r}. Give True or False, or leave it out.": (
        "header 是 {value!r}。请给出 True 或 False，或者省略。"
    ),
    "The encoding (--encoding) {value!r} is not known. Common ones are utf-8, utf-16, gb18030, "
    "big5 and cp1252.": (
        "无法识别编码（--encoding）{value!r}。常用的有 utf-8、utf-16、gb18030、big5 和 cp1252。"
    ),
    "{option} is {value!r}. Give a whole number from 0.": (
        "{option} 是 {value!r}。请给出不小于 0 的整数。"
    ),
    "--header-rows and --header disagree. Give only one of them.": (
        "--header-rows 与 --header 互相矛盾。请只给出其中一个。"
    ),
    "--names (names= in Python) is {value!r}. Give each column a name of its own.": (
        "--names（Python 中为 names=）是 {value!r}。请给每一列一个不重复的名称。"
    ),
    "--quote (quote= in Python) is {value!r}. Give one character that is not the separator, or "
    "none.": "--quote（Python 中为 quote=）是 {value!r}。请给出一个不同于分隔符的字符，或 none。",
    "{file} is a damaged or incomplete {form} file ({error}). Fetch it again, or unpack it "
    "first.": "{file} 是损坏或不完整的 {form} 文件（{error}）。请重新获取，或先解压。",
    "{file} is a zip archive that does not hold exactly one table ({names}). Unpack it, and "
    "name one file or the folder.": (
        "{file} 是 zip 压缩包，但其中不是恰好一张表（{names}）。请解压后指定一个文件或文件夹。"
    ),
    "--names (names= in Python) gives {given} names, but {file} has {count} columns. Give one "
    "for each.": (
        "--names（Python 中为 names=）给出了 {given} 个名称，而 {file} 有 {count} 列。请每列给出一"
        "个。"
    ),
    "row {number}": "第 {number} 行",
    "{file}, {place}": "{file} {place}",
    "{file} cannot be read as {form}: {error}. Export it again.": (
        "无法按 {form} 格式读取 {file}：{error}。请重新导出。"
    ),
    "{place} has {count} cells where the table has {width}. Correct the row.": (
        "{place}有 {count} 个单元格，而表格有 {width} 列。请更正这一行。"
    ),
    "standard input": "标准输入",
    "Cannot read {file}: {error}. Check the path.": "无法读取 {file}：{error}。请检查路径。",
    "The folder {path} holds no CSV, TSV, xlsx, Parquet or JSON Lines file. Name a file, or the "
    "folder that the parts are directly in.": (
        "文件夹 {path} 中没有 CSV、TSV、xlsx、Parquet 或 JSON Lines 文件。请指定一个文件，或直接存"
        "放各分片的文件夹。"
    ),
    "{folder}: not read as parts: {names}.": "{folder}：以下文件未作为数据读取：{names}。",
    "Expected the path of a file or folder, not a {type}.": (
        "需要文件或文件夹的路径，而不是 {type}。"
    ),
    "{file} is in the {form} format, which is not read. Unpack it, or save the table as CSV or "
    "Parquet from the program that made it.": (
        "{file} 是 {form} 格式，不支持读取。请先解压，或在生成它的程序中把表格另存为 CSV 或 Parquet"
        "。"
    ),
    "{file} is an SQLite database. Choose a table with --sheet (sheet= in Python): {names}.": (
        "{file} 是 SQLite 数据库。请用 --sheet（Python 中为 sheet=）选择一张表：{names}。"
    ),
    "{file} is a {form} file. To read it, run: pip install 'nearbayes[stats]'": (
        "{file} 是 {form} 文件。如需读取，请运行：pip install 'nearbayes[stats]'"
    ),
    "{file} is not a workbook that can be read: it is damaged, has a password, or is another "
    "kind of archive. Unpack it, or save it again as xlsx or CSV.": (
        "{file} 不是可读取的工作簿：它已损坏、设有密码，或是其他类型的压缩包。请解压，或重新保存为 "
        "xlsx 或 CSV。"
    ),
    "sheet {name}": "工作表 {name}",
    "{file}: read sheet {name}, and not {others}. To choose, use --sheet (sheet= in Python).": (
        "{file}：读取了工作表 {name}，未读取 {others}。如需选择，请用 --sheet（Python 中为 sheet="
        "）。"
    ),
    "{file}: cells with an error, or with a formula and no saved result, were read as blank ("
    "{cells}; {count} in all). Correct them in a spreadsheet, and save.": (
        "{file}：含错误值的单元格和未保存结果的公式已按空值读取（{cells}；共 {count} 处）。请在电子"
        "表格软件中更正并保存。"
    ),
    "{name} has no sheet {wanted!r}. Give --sheet (sheet= in Python) one of {names}, or a "
    "number from 1 to {count}.": (
        "{name} 没有工作表 {wanted!r}。请给 --sheet（Python 中为 sheet=）指定 {names} 之一，或 1 到"
        " {count} 的序号。"
    ),
    "A sheet of {file} reaches cell {cell}, past the limit of {limit:,} cells. Delete its "
    "unused rows and columns, or save it as CSV.": (
        "{file} 的一张工作表延伸到了单元格 {cell}，超过 {limit:,} 个单元格的上限。请删除不用的行和"
        "列，或另存为 CSV。"
    ),
    "This process was forked after polars had been used, and polars would hang in it. Start "
    'workers with spawn: multiprocessing.get_context("spawn").': (
        "本进程是在使用 polars 之后 fork 出来的，polars 在其中会卡死。请用 spawn 方式启动工作进程："
        'multiprocessing.get_context("spawn")。'
    ),
    "the table": "表格",
    "the table ({argument})": "表格（{argument}）",
    "{argument} holds {column!r}. Give column names, or positions from 0 to {last}.": (
        "{argument} 中有 {column!r}。请给出列名，或 0 到 {last} 的位置。"
    ),
    "{argument} is a mask of {given} for {count} columns. Give one entry a column, a list of "
    'names or positions, or "all".': (
        "{argument} 是长度为 {given} 的掩码，而表格有 {count} 列。请每列给出一项，或给出列名或位置"
        '的列表，或 "all"。'
    ),
    "There is no column {name!r} in {where}": "{where} 中没有 {name!r} 列",
    ", nor {names}": "，也没有 {names}",
    " or ": " 或 ",
    "{problem}. Did you mean {names}? Make the names agree.": (
        "{problem}。是不是指 {names}？请统一列名。"
    ),
    "{problem}. Its columns are {names}. Add the column, or correct the name.": (
        "{problem}。现有的列是 {names}。请添加该列，或更正列名。"
    ),
    "{names} and {count:,} more": "{names} 及另外 {count:,} 个",
    "Reading columns": "读取各列",
    "Reading rows": "读取各行",
    "like= takes a fitted classifier, such as one that `fit` or `load` returned.": (
        "like= 需要一个已训练的分类器，例如 `fit` 或 `load` 的返回值。"
    ),
    "--set {name}: {cell!r} is not a {kind}. Correct it, or give ? for a blank.": (
        "--set {name}：{cell!r} 不是{kind}。请更正，或用 ? 表示空值。"
    ),
    "Column {column!r} is given as both categorical and numeric. Choose one.": (
        "{column!r} 列同时被指定为分类列和数值列。请只选一种。"
    ),
    "{file} declares that these columns are not features, so they were left out: {names}. To "
    "keep one, name it in --categorical or --numeric.": (
        "{file} 声明以下各列不是特征，已略去：{names}。如需保留某列，请在 --categorical 或 "
        "--numeric 中指定。"
    ),
    "{file} (if its first row is data, use --no-header)": (
        "{file}（如果第一行是数据，请用 --no-header）"
    ),
    "The columns of {file} differ from those of {first} (absent: {absent}; extra: {extra}). "
    "Make them agree, or move that file out of the folder.": (
        "{file} 的列与 {first} 不同（缺少：{absent}；多出：{extra}）。请使两者一致，或把该文件移出"
        "文件夹。"
    ),
    "{count} with the label": "{count} 列（含标签）",
    ", or {count} without": "或 {count} 列（不含标签）",
    "The columns of {file} are matched by position, and it has {count} where the model needs "
    "{needs}. Add a header with the model's names ({names}), or check --separator and --header.": (
        "{file} 的列按位置匹配，它有 {count} 列，而模型需要 {needs}。请加上含模型列名（{names}）的"
        "表头，或检查 --separator 和 --header。"
    ),
    "{file} is empty: it has no rows of data. Check that it is the right file; if its only row "
    "is data, use --no-header (header=False in Python).": (
        "{file} 是空的，没有数据行。请确认文件是否正确；如果它仅有的一行就是数据，请用 --no-header"
        "（Python 中为 header=False）。"
    ),
    "Reading": "读取中",
    "{count} parts": "{count} 个文件",
    "labels in {column}": "标签列为“{column}”",
    "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).": (
        "已读取 {file}：{rows:,} 行，{columns:,} 列（{notes}）。"
    ),
    ", ": "，",
    "X is a sparse matrix, which is not supported. Give X.toarray().": (
        "X 是稀疏矩阵，不受支持。请传入 X.toarray()。"
    ),
    "X is of type {type}. Give a pandas, polars or Arrow table, a NumPy array or a list of rows.": (
        "X 的类型是 {type}。请传入 pandas、polars 或 Arrow 表格、NumPy 数组，或由各行组成的列表。"
    ),
    " Read a file with nearbayes.read_table.": "读取文件请用 nearbayes.read_table。",
    "Complex data not supported: give real and imaginary parts as columns.": (
        "不支持复数：请把实部和虚部各作为一列。"
    ),
    "Row {row} of X has {count} cells, but row 0 has {width}. Give None for a blank cell.": (
        "X 的第 {row} 行有 {count} 个单元格，而第 0 行有 {width} 个。空单元格请用 None。"
    ),
    "X has shape {shape}, but must have rows and columns. Reshape your data: [row] is a table "
    "of one row, and array.reshape(-1, 1) one of one column.": (
        "X 的形状是 {shape}，但它必须有行和列。请调整形状：[row] 是只有一行的表，array.reshape(-1, "
        "1) 是只有一列的表。"
    ),
    "Column {column!r} holds {cell!r}, but the model knows it as a {kind} column. Convert it, "
    "or fit again with it in `categorical`.": (
        "{column!r} 列含有 {cell!r}，而模型把它当作{kind}列。请转换该列，或把它列入 `categorical` "
        "后重新训练。"
    ),
    "Complex data not supported, in column {column!r}.": "不支持复数，见 {column!r} 列。",
    "Column {name!r} holds lists or records. Split it into columns, or drop it.": (
        "{name!r} 列含有列表或记录。请拆成多列，或删除该列。"
    ),
    "Column {column!r} holds a number too large for a float. Correct it, or name the column in "
    "`categorical`.": "{column!r} 列有数字超出了浮点数的范围。请更正，或把该列列入 `categorical`。",
    "These rows were read with a guessed {setting}, and the model's is {known!r}. Read them "
    "with read_table(path, like=model).": (
        "读取这些行时 {setting} 是猜测的，而模型用的是 {known!r}。请用 read_table(path, "
        "like=model) 读取。"
    ),
    "The label column {column!r} is empty. Name the right one with --target (target= in Python).": (
        "标签列 {column!r} 是空的。请用 --target（Python 中为 target=）指定正确的列。"
    ),
    "Rows with no label in {column} were left out: {count}, the first on line {line}.": (
        "已略去“{column}”列没有标签的 {count} 行，最早的在第 {line} 行。"
    ),
    "Cannot write {path}: it is a folder. Give a file name.": (
        "无法写入 {path}：它是文件夹。请给出文件名。"
    ),
    "Cannot write {file}: {error}. Check that its folder exists, has room and can be written "
    "to, and that no other program has the file open.": (
        "无法写入 {file}：{error}。请确认所在文件夹存在、有剩余空间且可写，并且没有其他程序打开该文"
        "件。"
    ),
    "Cannot tell which format {path} should have. End its name with .csv, .tsv, .xlsx or "
    ".parquet.": (
        "无法判断 {path} 应使用哪种格式。请让文件名以 .csv、.tsv、.xlsx 或 .parquet 结尾。"
    ),
    "standard output": "标准输出",
    "Cells that a spreadsheet would run as formulas were given a leading apostrophe: {count}. "
    "Use --raw to write them unchanged.": (
        "有 {count} 个单元格会被电子表格当作公式执行，已在开头加上单引号。如需原样写入，请用 --raw"
        "。"
    ),
    "An Excel sheet holds {rows:,} rows of {columns:,} columns, and this table is larger. Write "
    "it as .csv or .parquet.": (
        "Excel 工作表最多容纳 {rows:,} 行、{columns:,} 列，这张表超出了。请写成 .csv 或 .parquet。"
    ),
    "Row {row}, column {name!r} is longer than the {limit:,} characters of an Excel cell. Write "
    "the table as .csv or .parquet.": (
        "第 {row} 行的 {name!r} 列超过了 Excel 单元格 {limit:,} 个字符的上限。请把表格写成 .csv 或 "
        ".parquet。"
    ),
}
