"""A pasted chat. Only the owner's messages are imported, so the owner's speaker label must be identified."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from importexport.dates import DAY, TIME, TIMESTAMP
from importexport.decoding import MAX_ITEM_LENGTH, TextFile, has_words
from importexport.formats.base import FileFormat
from importexport.formats.chat_log import build_speaker_error, get_own_names
from importexport.formats.csv_file import MAX_TITLE_LINES, find_header
from importexport.formats.english import is_sentence, is_word
from importexport.formats.markdown import BULLET_PATTERN
from importexport.records import Record, normalize_name
from importexport.report import format_list, quote_value
from memories.conversations import ASSISTANT_ROLES
from owners.errors import InvalidRequestError
from retrieval.aliases import ROLES

SELF_LABELS = {"user", "human", "me", "you"}
# Other assistant labels can also be the subject of a note: "AI: I use it daily".
UNAMBIGUOUS_LABELS = {"assistant", "chatgpt", "claude", "gemini", "copilot"}
ASSISTANT_LABELS = {*UNAMBIGUOUS_LABELS, *ASSISTANT_ROLES, "bot", "chatbot", "gpt"}
ROLE_LABELS = {*SELF_LABELS, *ASSISTANT_LABELS, "system", "tool"}
NOTICE_PREFIX = "\u200e"  # WhatsApp starts its notices with a left-to-right mark
TIME_GROUP = rf"(?P<time>{TIMESTAMP}|{TIME}, {DAY}|{TIME})"
SPEAKER_GROUP = r"(?P<speaker>[^:\s][^:]{0,40})"
NAME_GROUP = r"(?P<speaker>[^\W\d_][\w.'-]{0,20}(?: [^\W_][\w.'-]{0,20}){0,2}?)"
LABEL_PATTERNS = [
    re.compile(rf"\[?{TIME_GROUP}(?:\] ?| [-–] | )(?:{SPEAKER_GROUP}:(?:\s|$))?"),  # WhatsApp
    re.compile(rf"{SPEAKER_GROUP}, \[{TIME_GROUP}\]:?$"),  # Telegram
    re.compile(rf"{NAME_GROUP} [\[(]{TIME_GROUP}[\])]:"),
    re.compile(rf"(?P<time>)(?:[#>*_-]+ ?){{0,2}}{NAME_GROUP}(?: said)?\*{{0,2}}:\*{{0,2}}(?!\S)"),
    re.compile(rf"(?P<time>)[\W_]{{0,8}}(?P<speaker>{'|'.join(ROLE_LABELS)})[\W_]*$", re.IGNORECASE),
]
MESSENGER_PATTERN = re.compile(rf"\[(?:{DAY},? {TIME}|{TIME}, {DAY})\] |{DAY},? {TIME} - |.*, \[{DAY}.*\]$")
SPEECH_PATTERN = re.compile(r"\b(?:I|[Ww]e|[Yy]ou|[Hh]i|[Hh]ello)\b|\?")


class Utterance(NamedTuple):
    speaker: str  # empty for a notice
    label: str  # the normalized speaker
    time: str
    lines: list[str]


class TranscriptFormat(FileFormat):
    def matches(self, file: TextFile) -> bool:
        if find_header(file):
            return False
        utterances = sample_utterances(file)
        own_labels = {*SELF_LABELS, normalize_name(self.context.options.me or self.context.owner)}
        labels = {item.label for item in utterances}
        names = {item.label for item in utterances if item.label in own_labels or is_person(item.speaker)}
        speaking = {item.label for item in utterances if SPEECH_PATTERN.search(item.lines[0])}
        has_repeats = len(utterances) > len(labels) > 1
        is_dialogue = len(speaking) > 1 or (speaking and (has_repeats or names == labels))
        has_people = bool(is_dialogue) and 2 * len(names) >= len(labels) > 1
        # Mark and Rose are dictionary words, but notes on two topics do not ask each other questions.
        has_questions = has_repeats and any(item.lines[0].endswith("?") for item in utterances)
        has_assistant = bool(labels & ASSISTANT_LABELS - {"model"} and labels & own_labels)
        return has_assistant or has_people or has_questions or any(map(is_chat_line, file.iter_lines()))

    def read(self, file: TextFile) -> Iterator[tuple[int, Record]]:
        utterances = self.split_utterances(file)
        own_speakers = self.find_own_speakers({utterance.speaker for utterance in utterances} - {""})
        names = format_list([quote_value(speaker) for speaker in own_speakers])
        self.report.add_note(f"The file was read as a chat, in which the person is {names}.")
        messages = []
        for speaker, label, time, lines in utterances:
            text = "\n".join(lines).strip()
            is_own = speaker in own_speakers and not text.startswith((NOTICE_PREFIX, "<Media omitted>"))
            role = "user" if is_own else "assistant" if label in ASSISTANT_LABELS else "other"
            messages.append({"role": role, "content": text, "statedat": re.search(DAY, time) and time})
        yield 1, {"messages": messages}

    def split_utterances(self, file: TextFile) -> list[Utterance]:
        """Only a label in the chat's own style starts a message: "Allergies: nuts" may be part of one."""
        sample = sample_utterances(file)
        has_times = 2 * sum(":" in item.time for item in sample) > len(sample)
        has_assistant = any(item.label in ASSISTANT_LABELS - {"model"} for item in sample)
        labels = {*ROLE_LABELS, normalize_name(self.context.options.me or self.context.owner)}
        utterances: list[Utterance] = []
        title_count = length = 0
        for line_number, line in enumerate(file.iter_lines(), 1):
            if (length := length + len(line)) > MAX_ITEM_LENGTH:
                raise InvalidRequestError(f"The chat exceeds the limit of {MAX_ITEM_LENGTH:,} characters.")
            item = parse_utterance(line) or Utterance("", "", "", [])
            is_speaker = item.speaker and (
                not has_assistant or item.label in labels or is_person(item.speaker)
            )
            if (has_times and ":" in item.time) or (not has_times and is_speaker):
                utterances.append(item)
            elif utterances:
                utterances[-1].lines.append(line.rstrip())
            elif (title_count := title_count + has_words(line)) > MAX_TITLE_LINES or is_sentence(line):
                raise InvalidRequestError(
                    f"Line {line_number}: a chat follows, but this line has no speaker. "
                    'Start it with "User:", or put notes and chat in separate files.'
                )
        self.report.skipped["lines above the first message"] += title_count
        return utterances

    def find_own_speakers(self, speakers: set[str]) -> list[str]:
        """Try `me`, or the owner's name, "User" and "Me"; then "You"; then a unique first name."""
        me, owner = self.context.options.me, self.context.owner
        for labels in (get_own_names(me, owner), set() if me else {"you"}):
            if matches := sorted(speaker for speaker in speakers if normalize_name(speaker) in labels):
                return matches
        first_name = normalize_name(me or owner)
        matches = [name for name in speakers if first_name and normalize_name(name.split()[0]) == first_name]
        if len(matches) != 1:
            raise build_speaker_error(speakers)
        return matches


def parse_utterance(line: str) -> Utterance | None:
    line = line.strip().lstrip(NOTICE_PREFIX)
    if not (match := next(filter(None, (pattern.match(line) for pattern in LABEL_PATTERNS)), None)):
        return None
    speaker = (match["speaker"] or "").strip("~ \u202f\u202a\u202c")
    return Utterance(speaker, normalize_name(speaker), match["time"], [line[match.end() :].lstrip()])


def sample_utterances(file: TextFile) -> list[Utterance]:
    """Return the first messages, each with its first line of text. A label above a list is a heading."""
    lines = [line.strip() for line in islice(file.iter_lines(), 200) if has_words(line)]
    return [
        item._replace(lines=[item.lines[0] or next_line])
        for line, next_line in pairwise([*lines, ""])
        if (item := parse_utterance(line)) and item.speaker
        if item.lines[0] or not BULLET_PATTERN.match(next_line)
    ]


def is_person(speaker: str) -> bool:
    word = speaker.partition(" ")[0]
    return word.casefold() in ROLES or not (word.isupper() or is_word(word))


def is_chat_line(line: str) -> bool:
    """Return whether this line alone shows that the file is a chat."""
    if ":" not in line or not (item := parse_utterance(line)) or not item.speaker:
        return False
    if item.label in UNAMBIGUOUS_LABELS:
        return bool(SPEECH_PATTERN.search(item.lines[0])) or " said:" in line
    match = MESSENGER_PATTERN.match(line.strip().lstrip(NOTICE_PREFIX))
    return match is not None and ("," in match[0] or is_person(item.speaker))
