"""Texts with their labels: fastText's lines, and a folder with a folder of texts for each class."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.core.messages import say
from nearbayes.io.formats import decoding
from nearbayes.io.formats.part import Block, Heading, Part

_BLOCK_TEXTS = 5000
_LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+,)?(?!\S)")
_LABELLED_LINE = re.compile(rb"__label__[^\s,]+,?(?:\s.*)?|.*\s__label__\S+")
# Mail and news articles are often saved under a number, with no extension.
_TEXT_FILE = re.compile(r"(?i)(?!part-)(?:.*\.(?:txt|text|md|eml)|[^.]+|\d+\.[\da-f]+)")


class FastText(Part):
    TITLE, SUFFIXES = "fastText", ""

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        lines = [line for line in map(bytes.strip, start.split(b"\n", 20)[:20]) if line]
        # A line with more tabs is a row of a table.
        labelled = [bool(_LABELLED_LINE.fullmatch(x)) and x.count(b"\t") < 2 for x in lines]
        return any(labelled[:1]) and 2 * sum(labelled) >= len(lines)

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        return 2 * start.count(b"\n") / len(start)

    def open(self) -> Heading:
        encoding = decoding.file_encoding(self.path, self.name, self.options.encoding)
        self._encoding = encoding.name
        return _heading(self, ["text", "label"], [self.TITLE, encoding.note])

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        lines = decoding.text_lines(self.path, self.name, self._encoding)
        while some := dict(islice(lines, _BLOCK_TEXTS)):
            texts = [_LABEL.sub("", line) for line in some.values()]
            labels = [",".join(dict.fromkeys(_LABEL.findall(line))) for line in some.values()]
            yield _block([texts, labels], np.array(list(some)))

    def place(self, line: int) -> str:
        return say("line {number}", number=line)


class ClassFolders(Part):
    """Each text is a row, and the name of its folder is its label."""

    def open(self) -> Heading:
        self._files = texts_by_class(self.path)
        sample = bytearray()
        for content in map(Path.read_bytes, self._files):
            sample += b"" if content.isascii() else content + b"\n\n"
            if len(sample) > 1 << 20:
                break
        given = self.options.encoding
        encoding = decoding.Encoding(given) if given else decoding.guess_encoding(bytes(sample))
        self._encoding = encoding
        # A model's answers need to say which text they are for.
        names = ["file", "text", "label"] if self.expected.verbatim else ["text", "label"]
        return _heading(self, names, [say("a folder of texts for each class"), encoding.note])

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        for start in range(0, len(self._files), _BLOCK_TEXTS):
            files = self._files[start : start + _BLOCK_TEXTS]
            columns = [list(map(self._text, files)), [file.parent.name for file in files]]
            if self.expected.verbatim:
                columns.insert(0, list(map(self._short_name, files)))
            yield _block(columns, start + 1 + np.arange(len(files)))

    def place(self, line: int) -> str:
        return self._short_name(self._files[line - 1])

    def _short_name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def _text(self, file: Path) -> str:
        content = file.read_bytes()
        if self._encoding.sample and decoding.is_surely_utf_8(content):
            other = next(f for f in self._files if not decoding.is_utf_8(f.read_bytes()))
            raise decoding.mixed_encodings(
                self.name, self._short_name(file), self._short_name(other)
            )
        try:
            text = content.decode(self._encoding.name)
        except UnicodeError:
            raise decoding.not_text(str(file), self._encoding.name) from None
        if "\0" in text:
            raise decoding.not_text(str(file), self._encoding.name)
        return text.removeprefix("\ufeff").replace("\r\n", "\n")


def texts_by_class(folder: Path) -> list[Path]:
    """The texts in the folders of `folder`. None of them if one holds mostly other files."""
    texts = []
    for class_folder in filter(Path.is_dir, _visible(folder)):
        files = list(filter(Path.is_file, _visible(class_folder)))
        found = [file for file in files if _TEXT_FILE.fullmatch(file.name)]
        if "=" in class_folder.name or 2 * len(found) < len(files):  # as a partitioned table has
            return []
        texts += found
    return texts


def _visible(folder: Path) -> list[Path]:
    entries = (entry for entry in folder.iterdir() if entry.name[0] not in "._~")
    return sorted(entries, key=natural_order)


def natural_order(path: Path) -> tuple[str, Path]:
    """A key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name), path


def _heading(part: Part, names: list[str], notes: list[str]) -> Heading:
    """The format has no names, so it takes those of a model that reads one text."""
    inputs = part.expected.inputs
    target = part.expected.target
    if len(inputs) == 1 and target and len({"file", inputs[0], target}) == 3:
        names = [*names[:-2], inputs[0], target]
    return Heading(part.name, names, notes, dict.fromkeys(names, "category"), label=names[-1])


def _block(columns: list[list[str]], lines: np.ndarray) -> Block:
    cells = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    return Block(cells.select(pl.all().str.strip_chars().replace("", None)), lines)
