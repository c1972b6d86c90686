"""Addresses and long numbers in a text leave no trace in a model that keeps no rows."""

import pytest

from nearbayes.text.placeholders import masked, spelled_out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("call 09876460494.", "call <number>."),
        ("call (415) 555-0134 now", "call <number> now"),
        ("+44 (0)20 7946 0958", "<number>"),
        ("06.12.34.56.78 or 555-0134", "<number> or <number>"),
        ("电话13812345678谢谢", "电话<number>谢谢"),
        ("电话１３８－１２３４－５６７８。", "电话<number>。"),
        ("手机138****5678", "手机<number>"),
        ("身份证11010519491231002X号", "身份证<number>号"),
        ("card 4111 1111 1111 1111 lost", "card <number> lost"),
        ("13812345678 13912345678", "<number>"),
        ("415 555 0134 / 415 555 0199", "<number>"),
        ("from 10.0.0.1.", "from <number>."),
        ("id 123e4567-e89b-12d3-a456-426614174000", "id <number>"),
        ("id abcdefab-efab-4bcd-abcd-abcdefabcdef", "id <number>"),
        ("mail Ann.O'Neil+x@mail.example.org, please", "mail <email>, please"),
        ("请发到zhang_3@qq.com谢谢", "请发到<email>谢谢"),
        ("１２３＠ｑｑ．ｃｏｍ", "<email>"),
        ("thanks @ann_lee!", "thanks <handle>!"),
        ("回复@小明同学:好的", "回复<handle>:好的"),
        ("see https://example.org/u/ann?id=7.", "see https://example.org<link>."),
    ],
)
def test_what_identifies_a_person_is_masked(text, expected):
    assert spelled_out(masked(text)) == expected
    assert masked(masked(text)) == masked(text)


@pytest.mark.parametrize(
    "text",
    [
        "error 404 on model X200 in 2024",
        "paid 1,250,000 or 12.50 @ 9:30",
        "postcode 100080, 等了30分钟",
        "101 205 317 422 518 630 744 859",
        "a" * 100_000 + " @",
    ],
    ids=range(5),
)
def test_short_numbers_and_lists_of_them_stay(text):
    assert masked(text) == text
