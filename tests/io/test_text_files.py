"""Encodings, headers under numbers, and formats of labelled texts."""

import errno
import gzip
from pathlib import Path

import pytest
from exports import notices, read, saved
from locations import FAULTS

from nearbayes import InputError, read_table
from nearbayes.cli import main

WORDS = {
    "gbk": "性别 男 女",
    "gb18030": "评价 送餐很快，味道不错 太难吃了 包装很好",
    "big5": "評價 服務很好 東西不錯 送貨太慢了 我們都很喜歡",
    "shift_jis": "感想 駅から近くて便利 部屋がきれいでした 満足",
    "cp949": "평가 배송이 빠르고 좋아요 품질이 나쁩니다 만족",
    "cp1251": "отзыв хорошо плохо доставка быстрая",
    "cp1252": "résultat réussi raté Zürich",
    "latin_1": "unit °C µg",
    "utf-16": "评价 好 差",
}


def table_of(words, rows):
    name, *cells = words.split()
    return f"n,{name}\n" + "".join(f"{row},{cells[row % len(cells)]}\n" for row in range(rows))


@pytest.mark.parametrize("rows", [6, 600])
@pytest.mark.parametrize("encoding", WORDS)
def test_a_guessed_encoding_is_right_and_shows_a_sample(tmp_path, encoding, rows):
    name, *cells = WORDS[encoding].split()
    table = read(tmp_path, table_of(WORDS[encoding], rows).encode(encoding))
    assert set(table.frame[name]) == set(cells)
    assert "--encoding" in table.description
    assert cells[0] in table.description


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_a_file_longer_than_the_sample(tmp_path, encoding):
    table = read(tmp_path, table_of(WORDS["gb18030"], 80_000).encode(encoding))
    assert table.frame["评价"].n_unique() == 3


@pytest.mark.parametrize("encoding", ["gb18030", "shift_jis", "cp1251", "cp1252"])
@pytest.mark.parametrize("utf_8_first", [True, False])
def test_mixed_encodings_are_refused(tmp_path, encoding, utf_8_first):
    text = table_of(WORDS[encoding], 20)
    halves = [text.encode(), text.encode(encoding)]
    with pytest.raises(InputError, match=r"line \d+ is .*--encoding"):
        read(tmp_path, b"".join(halves if utf_8_first else halves[::-1]))


def test_shift_jis_is_not_taken_for_korean():
    assert read_table(FAULTS / "shift_jis.csv").columns == ["感想", "判定"]


@pytest.mark.parametrize("separator", ",\t")
def test_stray_quotes_do_not_swallow_rows(tmp_path, separator):
    text = 'text,y\n"opens,a\nplain,b\ncloses",a\nlast,b\n'.replace(",", separator)
    with pytest.raises(InputError, match=r"line 2: a quote swallows 3 lines.*--quote none"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, quote="none")) == 4
    with notices():
        assert len(read(tmp_path, text, quote='"')) == 2


def test_verse_is_one_cell(tmp_path):
    assert len(read(tmp_path, 'text,y\n"one,\ntwo, three\nfour",a\nlast,b\n')) == 2


@pytest.mark.filterwarnings("error")
def test_a_first_text_whose_label_comes_again_late_is_data(tmp_path):
    labels = ["rare", *"ab" * 200, "rare"]
    text = "".join(f"this is text number {n},{label}\n" for n, label in enumerate(labels))
    assert read_table(saved(tmp_path, text))["x2"].to_list() == labels


def test_a_later_part_shows_its_guess(tmp_path):
    saved(tmp_path, "x,y\n1,a\n", "1.csv")
    saved(tmp_path, "x,y\n2,北京\n".encode("gbk"), "2.csv")
    with pytest.warns(match=r"2\.csv.*--encoding.*北京"):
        read_table(tmp_path)


@pytest.mark.parametrize("above", [",,1,2", "1,2,3,4", "10,10,25,8\n1,2,3,4"])
def test_a_header_under_numbers(tmp_path, above):
    rows = "".join(f"{row},{row % 7},{row * 3},{row % 2}\n" for row in range(5, 25))
    table = read_table(saved(tmp_path, f"{above}\nbatch,温度,flow,grade\n{rows}"))
    assert table.columns == ["batch", "温度", "flow", "grade"]
    assert len(table) == 20


def test_an_unparsed_word_does_not_split_a_column_of_decimal_commas(tmp_path):
    with notices():
        table = read_table(saved(tmp_path, "x\n38,4\n1,5\noops\n2,5\n7,1\n"), target=None)
    assert table["x"].to_list() == [38.4, 1.5, None, 2.5, 7.1]


@pytest.mark.parametrize(
    "line", ["__label__{} {}", "__label__{} , {}", "__label__{}\t{}", "{1}\t__label__{0}"]
)
def test_fasttext_lines(tmp_path, line):
    rows = [('"good", and 好', "体育"), ("007", "2")]
    text = "".join(line.format(label, text) + "\n" for text, label in rows)
    assert read_table(saved(tmp_path, text)).rows() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_a_folder_of_texts_for_each_class(tmp_path, encoding):
    rows = [("很好，\n下次还来", "好评"), ("味道不错", "好评"), ("太慢了", "差评")]
    for name, (text, label) in zip(["2.txt", "10.txt", "51060"], rows, strict=True):
        (tmp_path / label).mkdir(exist_ok=True)
        saved(tmp_path / label, text.encode(encoding), name)
    saved(tmp_path, "About these texts", "README.txt")
    assert read_table(tmp_path).rows() == rows


def test_folders_of_tables_are_no_classes(tmp_path):
    for year in "2023", "2024":
        (tmp_path / year).mkdir()
        saved(tmp_path / year, "x,y\n1,a\n")
    with pytest.raises(InputError, match="holds no CSV"):
        read_table(tmp_path)


@pytest.mark.parametrize(("name", "count"), [("fasttext.txt", 90), ("by_class", 24)])
def test_commands_on_labelled_texts(tmp_path, name, count):
    texts = str(FAULTS / name)
    model = str(tmp_path / "model")
    assert read_table(texts).shape == (count, 2)
    assert main(["inspect", texts]) == 0
    assert main(["evaluate", texts, "--model", "bayes"]) == 0
    assert main(["fit", texts, "--model", "bayes", "-o", model]) == 0
    assert main(["check", model, texts]) == 0
    assert main(["predict", model, texts, "-o", str(tmp_path / "out.csv")]) == 0
    lines = saved(tmp_path, "whisk the kettle\nclutch oil bolt\n")
    assert main(["predict", model, str(lines), "-o", str(tmp_path / "two.csv")]) == 0
    assert read_table(tmp_path / "two.csv")["prediction"].to_list() == ["kitchen", "garage"]
    answers = read_table(tmp_path / "out.csv")
    assert (answers["prediction"] == answers["label"]).sum() > 0.9 * count


def test_a_full_temporary_folder_is_named(tmp_path, monkeypatch):
    path = saved(tmp_path, gzip.compress(b"x,y\n1,a\n"))
    real_open = Path.open

    def no_room(self, mode="r", **options):
        if "w" in mode:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(self, mode, **options)

    monkeypatch.setattr(Path, "open", no_room)
    with pytest.raises(InputError, match=r"temporary folder.*No space left.*TMPDIR"):
        read_table(path)
