"""Converts the rows of a CSV file or a Markdown table to records."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile, zip_longest
from statistics import median_high

from importexport.dates import is_date
from importexport.entries import EXPORT_KEYS
from importexport.formats.markdown import RULE_PATTERN
from importexport.formats.native import PERSON_KEYS, TOPIC_KEYS
from importexport.kinds import KINDS
from importexport.records import ALIASES, FORMULA_PATTERN, Record, is_empty, normalize_name
from importexport.report import MAX_LISTED_VALUES, Report, quote_value
from inference.judge import Category, MemoryType
from owners.errors import InvalidRequestError

Row = tuple[int, list[str]]  # line number and cells

CONTENT_NAMES = {*ALIASES["content"], "existingcontent"}
SUBJECT_NAMES = {*PERSON_KEYS, *TOPIC_KEYS}
KNOWN_NAMES = SUBJECT_NAMES.union(
    *ALIASES.values(), ("kind", "type", "category", "importance", "status", "id")
)
VALUE_NAMES = {"value", "detail", "details", "description", "info", "information", "comment", "comments"}
METADATA_PATTERN = re.compile(
    r"|.*(?:id|by|at|tags?)|url|link|author|priority|confidence|hash|metadata|day|mood"
)
TITLE_PATTERN = re.compile(r"#{1,6}\s.*|[^:]{1,60}:|(?:my )?(?:memories|facts|notes)|about me", re.IGNORECASE)
WORD_PATTERN = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\d_]\S*")  # some scripts have no spaces
# Columns that people fill with their own labels: the valid values, and the default.
LABEL_COLUMNS: dict[str, tuple[set[str], str]] = {
    "category": (set(Category), Category.PERSONAL),
    "type": (set(MemoryType), MemoryType.FACT),
    "kind": (set(KINDS), "memory"),
}


def normalize_header(cells: Sequence[str]) -> list[str]:
    """Normalize the names. Beside a subject column, a name such as "Value" stands for `content`."""
    names = [normalize_name(cell[:100]) for cell in cells]
    if CONTENT_NAMES.isdisjoint(names) and not {*SUBJECT_NAMES, "category"}.isdisjoint(names):
        value_name = next((name for name in names if name in VALUE_NAMES), None)
        return ["content" if name == value_name else name for name in names]
    return names


def resolve_columns(header: list[str], rows: list[list[str]]) -> list[str] | None:
    """Return the column names. Without a content column, one must hold dates and one unknown column text."""
    if not CONTENT_NAMES.isdisjoint(header):
        return header
    names = header or [""] * len(rows[0])
    columns = [[cell for cell in column if cell and cell.strip()] for column in zip_longest(*rows)][
        : len(names)
    ]
    dates = [index for index, cells in enumerate(columns) if 2 * sum(map(is_date, cells)) >= len(rows)]
    texts = [index for index, cells in enumerate(columns) if cells and index not in dates]
    texts = [index for index in texts if names[index] not in KNOWN_NAMES] or [
        index for index in texts if names[index] in SUBJECT_NAMES
    ]
    if len(dates) != 1 or len(texts) != 1:
        return None
    # "Name,Birthday" also has one text and one date, but its cells are short.
    min_words = (
        3 if header and names[dates[0]] not in ALIASES["stated_at"] else 2 if header or dates[0] else 1
    )
    if median_high(len(WORD_PATTERN.findall(cell)) for cell in columns[texts[0]]) < min_words:
        return None
    return [{dates[0]: "statedat", texts[0]: "content"}.get(index, name) for index, name in enumerate(names)]


def read_rows(
    names: list[str], header: list[str], rows: Iterable[Row], report: Report
) -> Iterator[tuple[int, Record]]:
    """`header` is the normalized header row, if any; `names` differs from it where columns were inferred."""
    if names != header:
        report.add_note("No column is headed “content”, so the only column of text was read as that.")
    if duplicate := next((name for name, count in Counter(names).items() if name and count > 1), None):
        raise InvalidRequestError(f"Two columns are headed {duplicate!r}.")
    # A column with an unknown name, to the left of the content, labels the row.
    left_names = takewhile(lambda name: name not in CONTENT_NAMES, names)
    label_names = [
        name
        for name in left_names
        if name not in KNOWN_NAMES | EXPORT_KEYS and not METADATA_PATTERN.fullmatch(name)
    ]
    for line_number, cells in rows:
        if "".join(cells[len(names) :]).strip():
            raise InvalidRequestError(
                f"Line {line_number}: it has more cells than the header. Quote the text."
            )
        is_total = bool(cells) and normalize_name(cells[0][:100]) in ("total", "totals", "sum", "grandtotal")
        if is_total or RULE_PATTERN.fullmatch("".join(cells)) or normalize_header(cells) == header:
            continue
        cells = [(cell.removeprefix("'") if FORMULA_PATTERN.match(cell) else cell).strip() for cell in cells]
        record = {name: cell for name, cell in zip_longest(names, cells) if name}
        labels = [record.pop(name) for name in label_names if re.fullmatch(r"\D{1,60}", record[name] or "")]
        for name, (choices, default) in LABEL_COLUMNS.items():
            is_valid = is_empty(record.get(name)) or normalize_name(record[name][:50]) in choices
            if not is_valid and not record.keys() >= {"kind", "owner", "id"}:  # an export stays strict
                labels.append(record.pop(name))
                if len(report.notes) < 2 * MAX_LISTED_VALUES:
                    report.add_note(f"Not a {name} here, so “{default}” was used: {quote_value(labels[-1])}.")
        if labels := [label for label in (record.get("heading"), *labels) if not is_empty(label)]:
            record["heading"] = ": ".join(labels)
        yield line_number, record
