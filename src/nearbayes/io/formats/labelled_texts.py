"""Texts with their labels: fastText's lines, and a folder with a subfolder for each class."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.core.messages import say
from nearbayes.io.formats import decoding
from nearbayes.io.formats.base import FileMetadata, FileReader, LineReader, RawBatch, not_text_error

_TEXTS_PER_BATCH = 5000
_SAMPLE_BYTES = 1 << 20
_LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+,)?(?!\S)")
_LABELLED_LINE = re.compile(rb"__label__[^\s,]+,?(?:\s.*)?|.*\s__label__\S+")
# Mail and news articles are often saved under a number, with no extension.
_TEXT_FILE = re.compile(r"(?i)(?!part-)(?:.*\.(?:txt|text|md|eml)|[^.]+|\d+\.[\da-f]+)")


class FastTextReader(LineReader):
    TITLE = "fastText"
    SUFFIXES = ""

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        lines = [line for line in map(bytes.strip, start.split(b"\n", 20)[:20]) if line]
        # A line with more tabs is a row of a table.
        is_labelled = [
            bool(_LABELLED_LINE.fullmatch(line)) and line.count(b"\t") < 2 for line in lines
        ]
        return bool(lines) and is_labelled[0] and 2 * sum(is_labelled) >= len(lines)

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        return 2 * start.count(b"\n") / len(start)

    def read_metadata(self) -> FileMetadata:
        encoding = decoding.file_encoding(self.path, self.name, self.options.encoding)
        self._encoding = encoding.name
        return _metadata(self, [], [self.TITLE, encoding.note])

    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        all_lines = self.text_lines(self._encoding)
        while lines := dict(islice(all_lines, _TEXTS_PER_BATCH)):
            texts = [_LABEL.sub("", line) for line in lines.values()]
            labels = [",".join(dict.fromkeys(_LABEL.findall(line))) for line in lines.values()]
            yield _batch([texts, labels], np.array(list(lines)))


class ClassFoldersReader(FileReader):
    """As scikit-learn's `load_files`: each file is a row, and its folder's name is its label."""

    def read_metadata(self) -> FileMetadata:
        self._files = class_folder_files(self.path)
        if self.options.encoding:
            self._encoding = decoding.Encoding(self.options.encoding)
        else:
            self._encoding = decoding.guess_encoding(self._non_ascii_sample())
        # Predictions have to say which file they are for.
        extra_names = ["file"] if self.hints.pass_through else []
        notes = [say("a folder of texts for each class"), self._encoding.note]
        return _metadata(self, extra_names, notes)

    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        for start in range(0, len(self._files), _TEXTS_PER_BATCH):
            files = self._files[start : start + _TEXTS_PER_BATCH]
            columns = [list(map(self._read_text, files)), [file.parent.name for file in files]]
            if self.hints.pass_through:
                columns.insert(0, list(map(self._relative_name, files)))
            yield _batch(columns, start + 1 + np.arange(len(files)))

    def locate(self, line: int) -> str:
        return self._relative_name(self._files[line - 1])

    def _relative_name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def _non_ascii_sample(self) -> bytes:
        sample = bytearray()
        for content in map(Path.read_bytes, self._files):
            if not content.isascii():
                sample += content + b"\n\n"  # Two bytes, to keep UTF-16 aligned.
            if len(sample) > _SAMPLE_BYTES:
                break
        return bytes(sample)

    def _read_text(self, file: Path) -> str:
        content = file.read_bytes()
        if self._encoding.sample and decoding.is_surely_utf_8(content):
            other = next(path for path in self._files if not decoding.is_utf_8(path.read_bytes()))
            raise decoding.mixed_encodings_error(
                self.name, self._relative_name(file), self._relative_name(other)
            )
        try:
            text = content.decode(self._encoding.name)
        except UnicodeError:
            raise not_text_error(str(file), self._encoding.name) from None
        if "\0" in text:
            raise not_text_error(str(file), self._encoding.name)
        return text.removeprefix("\ufeff").replace("\r\n", "\n")


def class_folder_files(folder: Path) -> list[Path]:
    """The text files in the subfolders. Empty if any subfolder does not look like a class."""
    texts = []
    for subfolder in filter(Path.is_dir, visible_entries(folder)):
        files = list(filter(Path.is_file, visible_entries(subfolder)))
        text_files = [file for file in files if _TEXT_FILE.fullmatch(file.name)]
        is_partition = "=" in subfolder.name  # as in year=2024
        if is_partition or 2 * len(text_files) < len(files):
            return []
        texts += text_files
    return texts


def visible_entries(folder: Path) -> list[Path]:
    """Without hidden and temporary ones, in natural order: part-2 comes before part-10."""
    entries = (entry for entry in folder.iterdir() if entry.name[0] not in "._~")
    return sorted(entries, key=_natural_sort_key)


def _natural_sort_key(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name), path


def _metadata(reader: FileReader, extra_names: list[str], notes: list[str]) -> FileMetadata:
    """These formats name no columns, so they take the names of a model that reads one text."""
    inputs = reader.hints.input_names
    target = reader.hints.target
    if len(inputs) == 1 and target and len({"file", inputs[0], target}) == 3:
        names = [*extra_names, inputs[0], target]
    else:
        names = [*extra_names, "text", "label"]
    return FileMetadata(
        reader.name, names, notes, dict.fromkeys(names, "category"), target=names[-1]
    )


def _batch(columns: list[list[str]], lines: np.ndarray) -> RawBatch:
    cells = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    return RawBatch(cells.select(pl.all().str.strip_chars().replace("", None)), lines)
