"""Markdown and plain text: one memory per line, list item or table row, with the headings that it needs."""

import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise, zip_longest

from importexport.dates import DATED_LINE_PATTERN, is_date
from importexport.decoding import TextFile
from importexport.formats import english, markdown, tables
from importexport.formats.base import FileFormat, ImportContext
from importexport.formats.english import add_headings, is_sentence, is_terminated
from importexport.formats.markdown import TEXT_LEVEL, Line, parse_blocks, strip_markup
from importexport.records import Record, find_key, get_field
from memories.text import MAX_CONTENT_LENGTH

# A heading's scope ends at the next line of the same or a lower level. A label above no list has this level.
LABEL_LEVEL = TEXT_LEVEL - 1
LEAD_IN_PATTERN = re.compile(r"\b(?:these|following|below|several|few|two|three|four|five)\b", re.IGNORECASE)
DOCUMENT_PATTERN = re.compile(r"(?i)\b(?:notes|notebook|memory|memories|profile|journal|diary|me)\b")


class NotesFormat(FileFormat):
    def matches(self, file: TextFile) -> bool:
        return True

    def read(self, file: TextFile, is_prose: bool = False) -> Iterator[tuple[int, Record]]:
        headings: list[Line] = []
        is_heading = False
        for line, next_line in pairwise(chain(parse_blocks(file.iter_lines()), [Line(0, 0, "")])):
            text = "" if markdown.RULE_PATTERN.fullmatch(line.markup) else strip_markup(line.markup)
            has_children = next_line.level > line.level
            starts_paragraph = line.is_block_start and not is_heading  # unless it directly follows a heading
            is_heading = line.level < TEXT_LEVEL or is_label(line, text, next_line)
            ends_label = is_heading or starts_paragraph or not (text or line.rows)
            level = LABEL_LEVEL if ends_label and line.level == TEXT_LEVEL else line.level
            headings = [heading for heading in headings if heading.level < level]
            if is_heading:
                headings = [heading for heading in headings if not self.is_title(heading)]
                level = line.level if has_children else min(line.level, LABEL_LEVEL)
                headings.append(Line(line.number, level, text.strip(",; ")))
            elif line.rows:
                yield from self.read_table(line.rows, [heading.markup for heading in headings])
            elif text:
                should_split = is_prose and line.level == TEXT_LEVEL and is_terminated(text)
                for record in self.read_text(text, [heading.markup for heading in headings], should_split):
                    yield line.number, record
                if has_children and (line.level > TEXT_LEVEL or LEAD_IN_PATTERN.search(text)):
                    headings.append(line._replace(markup=text))  # it also introduces the nested list
            self.report.skipped["headings and rules"] += is_heading or not (text or line.rows)

    def is_title(self, heading: Line) -> bool:
        """Return whether `heading` names the document ("Notes from 2026") and not a subject."""
        names_document = heading.level == 1 and DOCUMENT_PATTERN.search(heading.markup)
        return bool(names_document) and not english.names_other_person(heading.markup, self.context.own_name)

    def read_text(self, text: str, headings: list[str], should_split: bool) -> Iterator[Record]:
        dates = [date for heading in headings if is_date(date := heading.rstrip(":"))]
        if match := DATED_LINE_PATTERN.fullmatch(text := unquote_cell(text)):
            text, dates = unquote_cell(match[3]), [match[1] or match[2]]
        for sentence in english.split_sentences(text, self.context.own_name) if should_split else [text]:
            content = add_headings(sentence, headings, self.context.own_name, is_complete=should_split)
            yield {"content": content, "statedat": dates[-1]} if dates else {"content": content}

    def read_table(self, rows: list[tables.Row], headings: list[str]) -> Iterator[tuple[int, Record]]:
        labels = [] if any(map(is_date, rows[0][1])) else rows.pop(0)[1]
        header = tables.normalize_header(labels)
        if names := tables.resolve_columns(header, [cells for _, cells in rows]):
            records = tables.read_rows(names, header, rows, self.report)
        else:  # no content column: each row becomes "Name: Sean; Relation: brother"
            records = ((number, {"content": join_cells(labels, cells)}) for number, cells in rows)
        for number, record in records:
            if content := record.get(key := find_key(record, "content")):
                yield number, record | {key: add_headings(content, headings, self.context.own_name)}


def read_prose(text: str, context: ImportContext, origin: str, fields: Record) -> Iterator[Record]:
    """Split an assistant's profile of the person into one memory per sentence or list item."""
    for _, record in NotesFormat(context).read(TextFile(io.StringIO(text, newline=None)), is_prose=True):
        if len(get_field(record, "content")) <= MAX_CONTENT_LENGTH - 500:
            yield {"kind": "memory", "conversationid": origin, "_origin": origin} | fields | record
        else:
            context.report.skipped["passages of an assistant's memory that are too long"] += 1


def is_label(line: Line, text: str, next_line: Line) -> bool:
    """Return whether a line without heading syntax is a heading nonetheless. `text` is its plain text."""
    has_children, is_outermost = next_line.level > line.level, line.level == TEXT_LEVEL
    if tables.TITLE_PATTERN.fullmatch(text) or is_date(text.rstrip(":,;")):
        return has_children or is_outermost or text.endswith(":")
    if has_children and (text.endswith(":") or text.rpartition(" ")[2] in english.RARE_FINAL_WORDS):
        return True  # "I am allergic to"
    is_emphasized = markdown.EMPHASIZED_PATTERN.fullmatch(line.markup)
    if not (text and (has_children or is_emphasized)) or is_terminated(text) or is_sentence(text):
        return False
    if is_emphasized:
        is_bold = line.markup.startswith(("**", "__"))
        return has_children or (is_outermost and (is_bold or english.is_generic(text, "")))
    # An unmarked line is a heading only if the list below needs one.
    return len(text) <= 60 and not (
        ":" in text or DATED_LINE_PATTERN.match(text) or is_sentence(next_line.markup)
    )


def join_cells(labels: list[str], cells: list[str]) -> str:
    return "; ".join(
        f"{label}: {cell}" if label else cell for label, cell in zip_longest(labels, cells) if cell
    )


def unquote_cell(text: str) -> str:
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', text) else text
