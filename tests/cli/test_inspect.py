def columns_of(result):
    return {column["name"]: column for column in result.json["columns"]}


def test_every_column_is_listed_in_order_with_its_verdict(run):
    result = run("inspect id_column.csv --target 岛屿 --json")
    columns = columns_of(result)
    assert result.json["rows"] == 12
    assert list(columns) == ["编号", "喙长(mm)", "体重(g)", "岛屿", "物种"]
    assert [column["used"] for column in columns.values()] == [False, True, True, True, True]
    assert "identifier" in columns["编号"]["reason"]
    assert columns["体重(g)"]["range"] == [3400, 5650]
    assert "identifier" in run("inspect id_column.csv").out


def test_decisions_can_be_overruled(run):
    options = "--use 编号 --ignore 喙长(mm) --categorical 体重(g)"
    columns = columns_of(run(f"inspect id_column.csv --json {options}"))
    assert columns["编号"]["used"]
    assert (columns["喙长(mm)"]["used"], columns["喙长(mm)"]["kind"]) == (False, "number")
    assert columns["体重(g)"]["kind"] == "category"


def test_a_stray_word_is_a_blank_and_is_named(run):
    result = run("inspect stray_word.csv --json")
    weight = columns_of(result)["体重(g)"]
    assert (weight["kind"], weight["missing"]) == ("number", 1)
    assert "未测" in result.err
    assert "line 5" in result.json["warnings"][0]
    assert "未测" in run("inspect stray_word.csv").out
    assert "未测" not in run("inspect stray_word.csv --missing 未测").err


def test_reading_options_reach_the_reader(run):
    options = "--separator ; --decimal , --encoding utf-8 --no-header"
    result = run(f"inspect same_semicolon_decimal_comma.csv --json {options}")
    assert (result.json["rows"], list(columns_of(result))) == (13, ["x1", "x2", "x3", "x4"])
