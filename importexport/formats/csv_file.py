"""CSV. The delimiter is sniffed line by line, because title rows and ragged rows defeat a whole sample."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from importexport.dates import DATED_LINE_PATTERN, is_date
from importexport.decoding import MAX_LINE_LENGTH, TextFile, has_words
from importexport.formats import tables
from importexport.formats.base import FileFormat
from importexport.formats.english import is_sentence
from importexport.formats.tables import CONTENT_NAMES, KNOWN_NAMES, TITLE_PATTERN, normalize_header
from importexport.records import ALIASES, Record, UnrecognizedFormatError, normalize_name
from owners.errors import InvalidRequestError

NO_DELIMITER = "\x1f"  # commas in a single column are usually not quoted
HEADER_SEARCH_LINES = 30
MAX_TITLE_LINES = 3
# Quoted cells, the punctuation of a sentence or a number, and delimiters at either end of a line.
PUNCTUATION_PATTERN = re.compile(r'"[^"]*"|[,;|](?= |\d{3}\b)|^\W+|\W+$| \|')
SNIFFER = csv.Sniffer()
SNIFFER.preferred = ["\t", ";", "|", ","]  # on a tie, the one that is rarest in prose

csv.field_size_limit(MAX_LINE_LENGTH)


class Layout(NamedTuple):
    delimiter: str
    skip_count: int  # lines above the data
    header: list[str]  # empty if the file has none
    names: list[str] | None  # None if no column holds the content


class CsvFormat(FileFormat):
    def matches(self, file: TextFile) -> bool:
        return bool(find_header(file) or infer_layout(file))

    def read(self, file: TextFile) -> Iterator[tuple[int, Record]]:
        if not (layout := find_header(file) or infer_layout(file)) or not layout.names:
            raise UnrecognizedFormatError('Line 1: this is a table, but no column is headed "content".')
        lines = file.iter_lines()
        title_count = sum(map(has_words, islice(lines, layout.skip_count))) - bool(layout.header)
        self.report.skipped["lines above the header"] += title_count
        return tables.read_rows(layout.names, layout.header, parse_rows(lines, layout), self.report)


def parse_rows(lines: Iterable[str], layout: Layout) -> Iterator[tables.Row]:
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    line_number = layout.skip_count + 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = layout.skip_count + reader.line_num + 1
    except csv.Error as error:
        raise InvalidRequestError(f"Line {line_number}: this is not valid CSV ({error}).") from None


def get_sample_lines(file: TextFile) -> dict[int, str]:
    """Return the first lines by index; none if they hold a Markdown table, which is read as notes."""
    lines = list(islice(file.iter_lines(), HEADER_SEARCH_LINES))
    is_markdown = any({"|", "-"} <= set(line) <= set("|-: \r\n") for line in lines)
    return {index: line for index, line in enumerate(lines) if has_words(line) and not is_markdown}


def sniff_delimiter(line: str) -> str:
    with suppress(csv.Error):
        return SNIFFER.sniff(line[:1000], "".join(SNIFFER.preferred)).delimiter
    return NO_DELIMITER


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True))


def find_header(file: TextFile) -> Layout | None:
    """Find the line that names a content column and the most other known columns."""
    candidates = []
    for position, (index, line) in enumerate(get_sample_lines(file).items()):
        names = normalize_header(cells := split_line(line, delimiter := sniff_delimiter(line)))
        known_count = len((CONTENT_NAMES | KNOWN_NAMES).intersection(names))
        # One known name may be in a sentence ("I make videos, content, and music") or a title ("**Notes**").
        is_prose = f"{delimiter} " in line and any(" " in cell.strip() for cell in cells)
        is_prose |= line[0] in "#*`->"
        is_first = position == 0 and not TITLE_PATTERN.fullmatch(line.strip())
        is_likely = known_count > 1 or (not is_prose and ("content" in names or is_first))
        if is_likely and not CONTENT_NAMES.isdisjoint(names):
            candidates.append(((known_count, len(names), -index), Layout(delimiter, index + 1, names, names)))
    return max(candidates)[1] if candidates else None


def infer_layout(file: TextFile) -> Layout | None:
    """Detect a table that has no content column, by a delimiter that is not a sentence's punctuation."""
    lines = get_sample_lines(file)
    delimiters = {
        index: sniff_delimiter(line if names_date(line) else PUNCTUATION_PATTERN.sub("x", line[:1000]))
        for index, line in lines.items()
    }
    if not (delimiter := next((value for value in delimiters.values() if value != NO_DELIMITER), "")):
        return None
    rows = {index: split_line(line, delimiter) for index, line in lines.items()}
    titles = [*takewhile(lambda index: not any(map(is_date, rows[index])), rows)]
    body = list(rows)[len(titles) :]
    header = normalize_header(rows[titles.pop()]) if titles and delimiters[titles[-1]] == delimiter else []
    has_notes = len(titles) > MAX_TITLE_LINES or any(is_sentence(lines[index]) for index in titles)
    if body and not has_notes and (names := tables.resolve_columns(header, [rows[index] for index in body])):
        return Layout(delimiter, body[0], header, names)
    first = min(lines)
    is_table = {*delimiters.values()} == {delimiter} and (len(lines) > 1 or body or names_date(lines[first]))
    is_dated_note = DATED_LINE_PATTERN.match(rows[first][0]) and not is_date(rows[first][0])
    return Layout(delimiter, 0, [], None) if is_table and not is_dated_note else None


def names_date(line: str) -> bool:
    return any(normalize_name(cell) in ALIASES["stated_at"] for cell in re.split(r"[,;\t|]", line[:1000]))
