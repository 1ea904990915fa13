"""A Claude Code transcript: JSON Lines that mix the person's prompts with generated events."""

import json
import re
from collections.abc import Iterator

from importexport.decoding import MAX_ITEM_LENGTH, TextFile
from importexport.formats.base import FileFormat
from importexport.records import Record, as_dict, as_list
from owners.errors import InvalidRequestError

SIGNATURE_PATTERN = re.compile(r'"(?:parentUuid|leafUuid|isSnapshotUpdate)":|"type": ?"queue-operation"')
SKIP_FLAGS = {"isMeta", "isSidechain", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage"}
# Elements such as <command-name>, <bash-stdout> and <ide_selection>, and notices.
INJECTED_PATTERN = re.compile(
    r"^[ \t]*<([a-z]+[-_][\w-]+)[^<>\n]*>.*?(?:</\1>|\Z)(?:\s*<([a-z]+[-_][\w-]+)>.*?(?:</\2>|\Z))*"
    r"|\A(?:\[Request interrupted|Caveat: The messages below|This session is being continued from).*",
    re.DOTALL | re.MULTILINE,
)


class ClaudeCodeFormat(FileFormat):
    def matches(self, file: TextFile) -> bool:
        return bool(re.match(r'\s*\{ ?"', file.head) and SIGNATURE_PATTERN.search(file.head))

    def read(self, file: TextFile) -> Iterator[tuple[int, Record]]:
        sessions: dict[str, list[Record]] = {}
        for line_number, line in enumerate(file.iter_lines(MAX_ITEM_LENGTH), 1):
            try:
                event = as_dict(json.loads(line.strip() or "{}"))
            except (ValueError, RecursionError):
                if line.endswith("\n"):
                    raise InvalidRequestError(f"Line {line_number}: this is not valid JSON.") from None
                event = {}  # the session is still writing its last line
            if message := convert_event(event):
                sessions.setdefault(str(event.get("sessionId") or ""), []).append(message)
            elif line.strip():
                self.report.skipped["tool calls, tool results and generated text"] += 1
        for session_id, messages in sessions.items():
            yield 1, {"id": session_id, "hasglobalids": True, "messages": messages}


def convert_event(event: Record) -> Record | None:
    role, content = event.get("type"), as_dict(event.get("message")).get("content")
    attachment = as_dict(event.get("attachment"))
    if attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        role, content = "user", attachment.get("prompt")  # typed while the assistant was working
    blocks = [*map(as_dict, as_list(content))] or [{"type": "text", "text": content or ""}]
    if (
        role not in ("user", "assistant")
        or any(event.get(flag) or attachment.get(flag) for flag in SKIP_FLAGS)
        or any(block.get("type") == "tool_result" for block in blocks)
        or event.get("promptSource") == "system"
        or as_dict(event.get("origin") or attachment.get("origin")).get("kind", "human") != "human"
    ):
        return None
    texts = (str(block.get("text")) for block in blocks if block.get("type") == "text")
    texts = (INJECTED_PATTERN.sub("", re.sub("</?user-memory-input>", "", text)) for text in texts)
    message = {"id": event.get("uuid"), "role": role, "statedat": event.get("timestamp")}
    return message | {"content": text} if (text := "\n\n".join(texts).strip()) else None
