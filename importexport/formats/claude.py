"""The records of a Claude export: conversations, memory, accounts and the manifest."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from importexport.formats.base import ImportContext, RecordFormat
from importexport.formats.chat_log import get_active_branch
from importexport.formats.notes import read_prose
from importexport.options import OptionError
from importexport.records import Record, UnrecognizedFormatError, as_dict, as_list, get_field
from importexport.report import format_list

KEYS = {"chatmessages", "conversationsmemory", "projectmemories", "memoryfiles", "datafiles"}
TAG_PATTERN = re.compile(r"\[(?:stated|observed|inferred)\] *")


class ClaudeFormat(RecordFormat):
    def __init__(self, context: ImportContext) -> None:
        super().__init__(context)
        self.aliases: dict[str, list[str]] = {}  # full name and email address, by account id
        self.is_selected_by_account: dict[str, bool] = {}

    def matches(self, record: Record) -> bool:
        return not KEYS.isdisjoint(record) or record.keys() >= {"uuid", "fullname"}

    def read(self, record: Record) -> Iterator[Record]:
        if "datafiles" in record:
            raise UnrecognizedFormatError("this is Claude's manifest. Import the ZIP files that it links to.")
        if KEYS.isdisjoint(record):
            names = (record["fullname"], record.get("emailaddress"))
            self.aliases[str(record["uuid"])] = [str(name) for name in names if name]
        elif not self.select_account(as_dict(record.get("account")).get("uuid") or record.get("accountuuid")):
            self.report.skipped["conversations and memory of other accounts"] += 1
        elif "chatmessages" in record:
            yield self.convert_conversation(record)
        else:
            yield from self.read_memory(record)

    def select_account(self, account_id: object) -> bool:
        if not account_id:
            return True
        names = [name.casefold() for name in (str(account_id), *self.aliases.get(str(account_id), []))]
        is_selected = not self.context.options.account or self.context.options.account.casefold() in names
        return self.is_selected_by_account.setdefault(str(account_id), is_selected)

    def convert_conversation(self, record: Record) -> Record:
        messages = [*map(as_dict, as_list(record["chatmessages"]))]
        nodes = {str(message.get("uuid")): message for message in messages}
        if any(str(message.get("parent_message_uuid") or "") in nodes for message in messages):
            leaf_id = record.get("currentleafmessageuuid")
            messages = get_active_branch(nodes, leaf_id, "parent_message_uuid", self.report)
        rows = [
            {"role": message.get("sender") or "unknown", "id": message.get("uuid"), **message}
            | {"content": message.get("content") or message.get("text")}
            for message in messages
        ]
        fields = {"owner": get_field(record, "owner"), "createdat": record.get("createdat")}
        return {"id": record.get("uuid"), "messages": rows, **fields}

    def read_memory(self, record: Record) -> Iterator[Record]:
        summaries = [record.get("conversationsmemory"), *as_dict(record.get("projectmemories")).values()]
        for file in [*({"content": summary} for summary in summaries), *as_list(record.get("memoryfiles"))]:
            if isinstance(text := as_dict(file).get("content"), str):
                # The lines of /people/ines.md or /areas/job-hunt.md omit their subject.
                path = PurePosixPath(str(file.get("path", "")))
                title = re.sub(r"[-_]+", " ", path.stem).capitalize()
                subject = {"person" if path.parent.name == "people" else "topic": title}
                fields = {"statedat": file.get("updated_at")} | ({} if title == "Preferences" else subject)
                yield from read_prose(TAG_PATTERN.sub("", text), self.context, "claude-memory", fields)

    def finish(self) -> Iterable[Record]:
        if self.is_selected_by_account and sum(self.is_selected_by_account.values()) != 1:
            labels = [" ".join([key, *self.aliases.get(key, [])]) for key in self.is_selected_by_account]
            raise OptionError(f"Set `account` to one of this export's accounts: {format_list(labels, 50)}.")
        return ()
