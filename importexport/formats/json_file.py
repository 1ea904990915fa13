"""JSON and JSON Lines, decoded one item at a time from a sliding buffer.

The standard decoder is used because ijson rejects NaN, and json-stream rejects unpaired surrogates.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from importexport.decoding import MAX_ITEM_LENGTH, TextFile
from importexport.formats.base import FileFormat
from importexport.records import as_dict, as_list
from owners.errors import InvalidRequestError

CHUNK_LENGTH = 1024**2
STRING_LIST_KEYS = ("memories", "facts", "truths")
LIST_KEYS = (*STRING_LIST_KEYS, "results", "conversations", "items", "data", "entities", "relations")
START_PATTERN = re.compile(r'[\s\ufeff]*(?:\{|\[\s*(?:[\[{"]|\]|\Z))|(?:[^\n"]*\n){1,20}?[ \t[]*\{\s*"')
LIST_START_PATTERN = re.compile(rf'(?:\{{\s*"({"|".join(LIST_KEYS)})"\s*:\s*)?\[')
SEPARATOR_PATTERN = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//)[^\n]*\n|```\w*)*+")


class JsonFormat(FileFormat):
    def matches(self, file: TextFile) -> bool:
        return bool(START_PATTERN.match(file.head))

    def read(self, file: TextFile) -> Iterator[tuple[int, object]]:
        buffer = JsonBuffer(file)
        while buffer.peek_character():
            if list_start := LIST_START_PATTERN.match(buffer.text, buffer.offset):
                buffer.advance_to(list_start.end())
                while buffer.peek_character() != "]":
                    yield from self.unwrap_item(*buffer.decode_item(), list_start[1] or "memories")
                buffer.advance_to(buffer.offset + 1)
                if list_start[1]:  # decode the rest of the wrapper as an object of its own
                    buffer.text, buffer.offset = '{"":0,"items":[]' + buffer.text[buffer.offset :], 0
            else:
                yield from self.unwrap_item(*buffer.decode_item(), "")

    def unwrap_item(self, line_number: int, item: Any, list_key: str) -> Iterator[tuple[int, object]]:
        if is_wrapper(item):
            if item.get("next") and isinstance(item.get("count"), int):
                self.report.add_note(f"The list has several pages, with {item['count']:,} items in all.")
            self.report.add_unknown_fields(key for key in item.keys() - LIST_KEYS if as_list(item[key]))
            for key in filter(LIST_KEYS.__contains__, item):
                for child in [item[key]] if is_wrapper(item[key]) else as_list(item[key]):
                    yield from self.unwrap_item(line_number, child, key)
        else:
            item = {"content": item} if isinstance(item, str) and list_key in STRING_LIST_KEYS else item
            yield line_number, {"kind": "truth", **item} if list_key == "truths" and as_dict(item) else item


def is_wrapper(item: object) -> bool:
    """Return whether `item` is like {"count": 2, "results": [...]}, with no content of its own."""
    return (
        isinstance(item, dict)
        and (any(isinstance(item.get(key), list) for key in LIST_KEYS) or is_wrapper(item.get("results")))
        and item.keys().isdisjoint({"content", "messages", "chat_messages", "mapping", "observations"})
        and not any(isinstance(item.get(key), str) for key in ("memory", "text", "fact", "observation"))
    )


class JsonBuffer:
    def __init__(self, file: TextFile) -> None:
        self.stream, self.text, self.offset, self.line_number = file.stream, file.head, 0, 1

    def peek_character(self) -> str:
        """Skip separators, comments and code fences. Return "" at the end of the file."""
        while True:
            end = next(SEPARATOR_PATTERN.finditer(self.text, self.offset)).end()
            if len(self.text) - end > CHUNK_LENGTH // 16 or not self.read_chunk():
                self.advance_to(end)
                return self.text[end : end + 1]

    def decode_item(self) -> tuple[int, Any]:
        line_number = self.line_number
        while self.offset < len(self.text):
            try:
                item, end = json.JSONDecoder().raw_decode(self.text, self.offset)
                self.advance_to(end)
                return line_number, item
            except json.JSONDecodeError as error:
                is_incomplete = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                if not (is_incomplete and self.read_chunk()):
                    last = line_number + self.text[self.offset : error.pos].rstrip().count("\n")
                    location = f"Lines {line_number} to {last}" if last > line_number else f"Line {last}"
                    raise InvalidRequestError(f"{location}: this is not valid JSON ({error.msg}).") from None
            except (RecursionError, ValueError):
                raise InvalidRequestError(
                    f"Line {line_number}: nested too deeply, or a huge number."
                ) from None
        raise InvalidRequestError(f"Line {line_number}: the file ends inside a list. It was cut short.")

    def advance_to(self, offset: int) -> None:
        self.line_number += self.text.count("\n", self.offset, offset)
        self.offset = offset

    def read_chunk(self) -> bool:
        """Doubling the buffer keeps repeated decoding of a long item linear in its length."""
        if (length := len(self.text) - self.offset) > MAX_ITEM_LENGTH:
            limit = f"{MAX_ITEM_LENGTH:,} characters"
            raise InvalidRequestError(f"Line {self.line_number}: an item exceeds the limit of {limit}.")
        if chunk := self.stream.read(min(max(CHUNK_LENGTH, length), MAX_ITEM_LENGTH + 1 - length)):
            self.text, self.offset = self.text[self.offset :] + chunk, 0
        return bool(chunk)
