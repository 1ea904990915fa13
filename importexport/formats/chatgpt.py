"""A ChatGPT conversation, with the saved memories and custom instructions that it embeds."""

import re
from collections.abc import Iterator

from importexport.formats.base import ImportContext, RecordFormat
from importexport.formats.chat_log import get_active_branch
from importexport.formats.notes import read_prose
from importexport.records import Record, as_dict, as_list, get_field

# The person's text is fenced. The text around it, and this preamble inside it, are OpenAI's.
FENCED_PATTERN = re.compile(r"```(?:Follow the instructions below naturally.*?meta way!)?(.*)```", re.DOTALL)
NON_MEMORY_PATTERN = re.compile(r"\s*(?:\{|(?:forget|remove|delete)\b)", re.IGNORECASE)


class ChatGPTFormat(RecordFormat):
    def __init__(self, context: ImportContext) -> None:
        super().__init__(context)
        self.latest_settings: tuple[float, Record, Record] = (-1, {}, {})  # time, content, memory fields

    def matches(self, record: Record) -> bool:
        return "mapping" in record

    def read(self, record: Record) -> Iterator[Record]:
        if record.get("isdonotremember"):
            self.report.skipped["conversations marked do-not-remember"] += 1
            return
        nodes = {key: as_dict(node) for key, node in as_dict(record["mapping"]).items()}
        branch = get_active_branch(nodes, record.get("currentnode"), "parent", self.report)
        messages = [as_dict(node["message"]) for node in branch if node.get("message")]
        fields = {
            "owner": None if as_dict(owner := get_field(record, "owner")) else owner,
            "conversationid": record.get("conversationid") or record.get("id"),
            "statedat": record.get("createtime"),
        }
        yield fields | {"hasglobalids": True, "messages": [convert_message(message) for message in messages]}
        for message in messages:
            content = as_dict(message.get("content"))
            dated_fields = fields | {"statedat": message.get("create_time") or fields["statedat"]}
            if content.get("content_type") == "user_editable_context":
                time = dated_fields["statedat"] if isinstance(dated_fields["statedat"], int | float) else 0
                if time > self.latest_settings[0]:
                    self.latest_settings = time, content, dated_fields
            elif message.get("recipient") == "bio" or content.get("model_set_context"):
                for text in as_list(content.get("parts")) or [content.get("model_set_context")]:
                    if isinstance(text, str) and not NON_MEMORY_PATTERN.match(text):
                        yield from read_prose(text, self.context, "chatgpt-memory", dated_fields)

    def finish(self) -> Iterator[Record]:
        """Every conversation embeds the custom instructions of its time. Only the latest apply."""
        _, content, fields = self.latest_settings
        for key in ("user_profile", "user_instructions"):
            text = str(content.get(key) or "")
            fenced = FENCED_PATTERN.search(text)
            if key == "user_instructions":
                fields = fields | {"isinstruction": True, "type": "preference"}
            yield from read_prose(fenced[1] if fenced else text, self.context, "chatgpt-profile", fields)


def convert_message(message: Record) -> Record:
    content = as_dict(message.get("content"))
    is_visible = (
        not as_dict(message.get("metadata")).get("is_visually_hidden_from_conversation")
        and content.get("content_type", "text") in ("text", "multimodal_text")
        and message.get("recipient") != "bio"
    )
    parts = [
        part.get("text") if as_dict(part).get("content_type") == "audio_transcription" else part
        for part in as_list(content.get("parts"))
    ]
    return {
        "id": message.get("id"),
        "role": as_dict(message.get("author")).get("role") or "unknown",
        "statedat": message.get("create_time"),
        "content": [part for part in parts if is_visible and isinstance(part, str)],
    }
