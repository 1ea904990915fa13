"""A memory from mem0's `get_all`."""

import re
from collections.abc import Iterator

from importexport.formats.base import RecordFormat
from importexport.formats.chat_log import NON_USER_ROLES
from importexport.records import Record, as_dict, normalize_name

OPTIONAL_KEYS = {"metadata", "updatedat", "runid", "sessionid", "attributedto", "role", "expirationdate"}


class Mem0Format(RecordFormat):
    def matches(self, record: Record) -> bool:
        """A record with only `memory`, `user_id` and `created_at` is native, so its other fields count."""
        has_user = "userid" in record and not OPTIONAL_KEYS.isdisjoint(record)
        has_mem0_key = has_user or "hash" in record or "agentid" in record
        return "memory" in record and "kind" not in record and has_mem0_key

    def read(self, record: Record) -> Iterator[Record]:
        fields = [*record.items(), *as_dict(record.get("metadata")).items()]
        roles = {str(value) for key, value in fields if normalize_name(key) in ("role", "attributedto")}
        if record.get("agentid") and not record.get("userid"):
            self.report.skipped["memories of an agent, with no user_id"] += 1
        elif not NON_USER_ROLES.isdisjoint(map(normalize_name, roles)):
            self.report.skipped["memories of what the assistant said"] += 1
        else:
            expiry = record.get("expirationdate")
            yield {
                "content": record["memory"],
                "owner": record.get("userid"),
                "statedat": record.get("updatedat") or record.get("createdat"),  # mem0 updates in place
                "conversationid": record.get("runid") or record.get("sessionid"),
                "expiresat": expiry and re.sub(r"^\d{4}-\d\d-\d\d$", r"\g<0>T23:59:59", str(expiry)),
            }
