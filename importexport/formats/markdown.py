"""Converts Markdown or plain text to a flat list of lines, each with its level in the outline.

CommonMark merges consecutive lines into a paragraph. Notes often have one memory per line, so a paragraph is
split again, except where it is hard-wrapped prose.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit

from importexport.dates import TIMESTAMP
from importexport.formats.english import is_continuation, is_sentence, is_terminated
from memories.text import MAX_CONTENT_LENGTH, strip_unstorable
from owners.errors import InvalidRequestError

TEXT_LEVEL = 8  # plus the indent, and one for a bullet. Headings have levels 1 to 6.
CHUNK_LINES = 5000
MAX_NESTING = 100
RULE_PATTERN = re.compile(r"[-=_*#`~|:\s]*|```\w+")
BULLET_PATTERN = re.compile(r"^([ \t]*)(?:(?:[-*+·–—]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?|[•▪◦])")
EMPHASIZED_PATTERN = re.compile(r"(\*{1,3}|__?)([^*_\s][^*_]{0,60})\1:?")
# A rule, a date, a label or emphasis starts a line that is never the continuation of another.
ITEM_PATTERN = re.compile(rf"\W*$|```|\W*{TIMESTAMP}(?![.,]?$)|[*_]|[A-Z](?:\w{{0,20}}: |[^:]{{0,60}}:$)")
LITERAL_PATTERN = re.compile(r"\w\*\w|__\w+__\.\w|\\\\|\w:\\")  # arithmetic, file names and Windows paths
BLOCK_PARSER = MarkdownIt("zero", {"maxNesting": MAX_NESTING + 2})
BLOCK_PARSER.enable(["heading", "lheading", "list", "blockquote", "table"])
INLINE_PARSER = MarkdownIt("zero")
INLINE_PARSER.enable(["emphasis", "strikethrough", "backticks", "link", "image", "escape"])


class Line(NamedTuple):
    number: int
    level: int
    markup: str  # without the block's markers
    is_block_start: bool = True
    rows: list[tuple[int, list[str]]] | None = None  # of a table: line number and cells


def parse_blocks(lines: Iterable[str]) -> Iterator[Line]:
    """Parse in chunks, to bound the memory for tokens. A chunk ends at a blank line if possible."""
    chunk: list[str] = []
    offset = 0
    for line in lines:
        if len(chunk) >= CHUNK_LINES * (2 if line.strip() else 1) and "|" not in line:
            yield from parse_chunk(chunk, offset)
            chunk, offset = [], offset + len(chunk)
        line = strip_unstorable(line).rstrip()
        # CommonMark lacks some bullets. After a no-break space, "# of pets" or "> 5 km" starts no block.
        chunk.append(re.sub(r"^(?=> ?\d+ )", "\xa0", BULLET_PATTERN.sub("\\1- \xa0", line)))
    yield from parse_chunk(chunk, offset)


def parse_chunk(source: list[str], offset: int) -> Iterator[Line]:
    unquoted = [re.sub(r"^(?:> ?)+", "", line).expandtabs(4) for line in source]
    unquoted = [line.strip() if EMPHASIZED_PATTERN.fullmatch(line.strip()) else line for line in unquoted]
    levels = [TEXT_LEVEL + len(re.findall(r"^ *(?:-(?= ))?", line)[0]) for line in unquoted]
    for opener, token in pairwise(BLOCK_PARSER.parse("\n".join(source))):
        start, end = opener.map or (0, 0)
        if opener.level >= MAX_NESTING:
            raise InvalidRequestError(f"Line {offset + start + 1}: lists or quotes are nested too deeply.")
        if opener.type not in ("paragraph_open", "heading_open", "table_open"):
            continue
        # A table's tokens omit the cells beyond its header, so its rows come from the source.
        texts = unquoted[start:end] if opener.tag == "table" else token.content.split("\n")
        lines = [
            Line(offset + index + 1, levels[index], text.strip(), index == start)
            for index, text in enumerate(texts, start)
        ]
        # Dashes underline a title of about their length. Otherwise they are a rule.
        is_rule = opener.markup == "-" and abs(len(source[end - 1]) - len(texts[-1])) > 2
        if "#" in opener.markup or (opener.markup and not is_rule and not is_sentence(texts[-1])):
            lines[-1] = lines[-1]._replace(level=int(opener.tag[1]))
        lines = [line for line in lines if line.markup]
        row_pattern = r".*\|.*" if opener.tag == "table" else r"\|.*\|"
        for is_table, group in groupby(lines, key=lambda line: bool(re.fullmatch(row_pattern, line.markup))):
            yield from (build_table if is_table else unwrap_lines)(list(group))


def build_table(lines: list[Line]) -> list[Line]:
    rows = [
        (line.number, [*map(strip_markup, escapedSplit(line.markup.removeprefix("|").removesuffix("|")))])
        for line in lines
        if not ("-" in line.markup and RULE_PATTERN.fullmatch(line.markup))
    ]
    return [lines[0]._replace(markup="", rows=rows)]


def unwrap_lines(lines: list[Line]) -> list[Line]:
    """Join hard-wrapped prose. A list of one-line memories is left as it is."""
    texts = [line.markup for line in lines]
    width = max(map(len, texts))
    # Prose ends with a full stop, and at least one of its sentences clearly crosses a line break.
    is_prose = is_terminated(texts[-1]) and any(is_continuation(*pair, width) for pair in pairwise(texts))
    is_flowed = re.search(r"[^\W\d_]{3}[.!?] +\w", "\n".join(texts))  # a sentence ends inside a line
    result = lines[:1]
    for previous, line in zip(texts, lines[1:], strict=False):
        first_word = line.markup.split()[0]
        is_hanging = line.level > lines[0].level > TEXT_LEVEL
        should_join = (
            (is_prose and is_flowed and len(f"{previous} {first_word}") > 0.8 * width)
            or ((is_prose or is_hanging) and first_word.islower() and not is_terminated(previous))
            or is_continuation(previous, line.markup, width if is_prose else 0)
        )
        if should_join and not (EMPHASIZED_PATTERN.fullmatch(previous) or ITEM_PATTERN.match(line.markup)):
            separator = "" if re.search(r"\w-$", previous[-2:]) else " "
            result[-1] = result[-1]._replace(markup=result[-1].markup + separator + line.markup)
        else:
            result.append(line)
    return result


def strip_markup(text: str) -> str:
    """Remove inline markup, comments, images and struck-out text. A link keeps its address."""
    text = re.sub(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]|<!--[^<>]*-->|^\[!\w+\][-+]?", r"\1", text)
    if len(text) > MAX_CONTENT_LENGTH or LITERAL_PATTERN.search(text):
        return text.strip()
    result, address, is_struck = "", "", False
    for token in INLINE_PARSER.parseInline(text)[0].children or []:
        if token.tag == "s":
            is_struck = token.nesting > 0
        elif token.type == "link_open":
            address = str(token.attrs["href"])
        elif not is_struck and token.type != "image":
            result += f" ({address})" if token.type == "link_close" else token.content
    return (text if result == text else re.sub(" {2,}", " ", result)).strip()
