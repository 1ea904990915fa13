"""Separating the owner's words from those of other speakers and from a gateway's wrapping."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

SPEAKER_LABEL_PATTERN = re.compile(r"\[([^\W\d_][^\]\n]{0,40})\]:(?:\s+|$)")
FIRST_PERSON_LABELS = {"me", "user"}
WRAPPING_PATTERN = re.compile(
    r"""
    <system-reminder> .*? (?: </system-reminder> | \Z )
    # A gateway's metadata, as in "Conversation info (untrusted metadata):" and a fenced JSON object.
    | ^[^\n]{0,60} \(untrusted[^)\n]{0,40}\): \s{0,4} ```json .*? (?: ``` | \Z )
    # A gateway's timestamp, as in "[Telegram 2026-02-03 18:40]".
    | ^\[ [^\]\n]{0,80}? \d{4}-\d\d-\d\d[ T]\d\d:\d\d [^\]\n]{0,40} \] [ ]?
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
# Notes that another memory tool recalled, as in "<relevant-memories>".
RECALL_TAG_PATTERN = re.compile(
    r"<(?=[\w-]{0,30}?(?:memor|recall))([\w-]{1,60})(?: [^<>\n]{0,200})?>", re.IGNORECASE
)
MAX_RECALL_BLOCKS = 20


def strip_wrapping(text: str) -> str:
    """Remove the text that agent programs and chat gateways add to a user message."""
    for match in list(islice(RECALL_TAG_PATTERN.finditer(text), MAX_RECALL_BLOCKS)):
        before, opening_tag, rest = text.partition(match[0])
        _, closing_tag, after = rest.partition(f"</{match[1]}>")
        text = before + after if opening_tag and closing_tag else text
    return WRAPPING_PATTERN.sub("", text).strip()


def normalize_name(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def find_labels(text: str) -> set[str]:
    return {
        normalize_name(match[1]) for line in text.splitlines() if (match := SPEAKER_LABEL_PATTERN.match(line))
    }


def select_own_text(name: str | None, text: str, own_names: Collection[str]) -> str:
    """In a message that starts with a `[name]:` label, a label also covers the unlabelled lines after it."""
    if normalize_name(name or "") not in ("", *own_names):
        return ""
    is_transcript = SPEAKER_LABEL_PATTERN.match(text) is not None
    lines, is_own = [], True
    for line in text.splitlines(keepends=True):
        if match := SPEAKER_LABEL_PATTERN.match(line):
            is_own = normalize_name(match[1]) in own_names
        elif not is_transcript:
            is_own = True
        if is_own:
            lines.append(line[match.end() :] if match else line)
    return "".join(lines).strip()


def match_own_names(names: Iterable[str], own_name: str) -> set[str]:
    """Return `own_name`, and the name that extends or shortens it if it is absent and only one does."""
    names, own_name = set(names), normalize_name(own_name)
    similar = {name for name in names if name.startswith(f"{own_name} ") or own_name.startswith(f"{name} ")}
    return {own_name, *similar} if own_name not in names and len(similar) == 1 else {own_name}
