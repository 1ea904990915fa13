"""Secrets that their position identifies: in a table cell beside or under a label, or on the next line."""

import re

from memories.secrets.vocabulary import (
    CODE_LABEL,
    CREDENTIAL_QUALIFIER,
    DIGIT,
    FUNCTION_WORD,
    KEY_LABEL,
    MASK,
    NUMERIC_CODE,
    PASSWORD_LABEL,
    is_key_like,
    is_ordinary_word,
    is_password_like,
)

MAX_CELL_LENGTH = 200
MARKUP = " \t\r*_`\"'"
LABEL = rf"(?:(?P<password>{PASSWORD_LABEL})|(?P<code>{CODE_LABEL})|(?P<bare_pass>pass)|{KEY_LABEL})"
LABEL_CELL = re.compile(rf"(?P<qualifiers>(?:[\w'’-]{{1,30}}[ _]){{0,2}}?){LABEL}", re.IGNORECASE)
# A sentence that announces the next line: "the password for the NAS is:", "the password is below".
ANNOUNCEMENT = re.compile(
    rf"\b{LABEL}(?: (?:for|to|of|on)(?: [^\s:]{{1,30}}+){{1,5}}?)?(?: is)?(?::| below[.:]?| is)$",
    re.IGNORECASE,
)
LINE_PREFIX = re.compile(r"\s{0,20}(?:(?:[-*•>]|#{1,6}|\d{1,2}[.)]) )?")
# In order of precedence. Each captures the delimiter, so that joining the parts restores the line.
DELIMITERS = [
    re.compile(r"(\|)"),
    re.compile(r"(\t)"),
    re.compile(r"(;)"),
    re.compile(r"(,)"),
    re.compile(r"(?<=\S)( {2,}+)"),
]
RULE_LINE = re.compile(r"[\s|:+=-]*+")


def parse_label(cell: str) -> re.Match[str] | None:
    """Match a cell or line that is only a label, with up to two qualifiers: "Guest wifi password:"."""
    label = LABEL_CELL.fullmatch(cell[:MAX_CELL_LENGTH].strip(MARKUP + ":-"))
    if label and label["bare_pass"] and label["qualifiers"]:
        return label if CREDENTIAL_QUALIFIER.fullmatch(label["qualifiers"].strip(" _")) else None
    return label


def is_secret_value(label: re.Match[str], value: str, allow_plain_word: bool) -> bool:
    """Return whether the whole of `value` is a secret of the kind that `label` names."""
    if not value or MASK in value or len(value) > MAX_CELL_LENGTH:
        return False
    if label["code"]:
        return bool(NUMERIC_CODE.fullmatch(value))
    if not label["password"] and not label["bare_pass"]:
        return is_key_like(value, min_length=16) and len(DIGIT.findall(value)) > 3
    if " " in value:
        words = value.split()
        is_word_list = len(words) >= 3 and not any(map(FUNCTION_WORD.fullmatch, words))
        return is_word_list and "phrase" in label[0].lower()
    if label["bare_pass"]:
        return is_password_like(value) and not value.isdigit()
    is_plain_word = len(value) >= 4 and value.replace("-", "").isalpha() and not is_ordinary_word(value)
    return is_password_like(value) or (allow_plain_word and is_plain_word)


def mask_cell(label: re.Match[str], cell: str, allow_plain_word: bool) -> str:
    value = cell.strip(MARKUP)
    return cell.replace(value, MASK, 1) if is_secret_value(label, value, allow_plain_word) else cell


def mask_following_lines(text: str) -> str:
    """Mask a line that is only a value, if the previous line that has text ends with a label."""
    lines = text.split("\n")
    label, allow_plain_word = None, False
    for index, line in enumerate(lines):
        content = LINE_PREFIX.sub("", line, count=1)
        if not content.strip(MARKUP):
            continue
        if label:
            lines[index] = line.removesuffix(content) + mask_cell(label, content, allow_plain_word)
        announcement = ANNOUNCEMENT.search(content[-MAX_CELL_LENGTH:].rstrip(MARKUP))
        label = parse_label(content) or (
            announcement if announcement and not announcement["bare_pass"] else None
        )
        # In a list such as "change password", the next item is not a value. `pwd` is also a command.
        is_list_item = content != line.lstrip() and not line.lstrip().startswith("#")
        allow_plain_word = bool(announcement) or not (is_list_item or content.islower())
    return "\n".join(lines)


def mask_table_cells(text: str) -> str:
    lines = text.split("\n")
    shape = None  # the delimiter and part count that all rows of the current table share
    column_labels: dict[int, re.Match[str]] = {}
    for index, line in enumerate(lines):
        if "-" in line and RULE_LINE.fullmatch(line):
            continue
        delimiter = next((pattern for pattern in DELIMITERS if pattern.search(line)), None)
        if shape and len(shape[0].split(line)) == shape[1]:
            delimiter = shape[0]
        if delimiter is None:
            shape = None
            continue
        parts = delimiter.split(line)  # cells at even indexes, delimiters at odd ones
        if is_first_row := shape != (delimiter, len(parts)):
            shape, column_labels = (delimiter, len(parts)), {}
        labels = mask_row(parts, column_labels)
        if is_first_row and all(len(cell.split()) <= 3 for cell in parts):
            column_labels = labels
        lines[index] = "".join(parts)
    return "\n".join(lines)


def mask_row(parts: list[str], column_labels: dict[int, re.Match[str]]) -> dict[int, re.Match[str]]:
    """Mask cells of `parts` in place. Return the row's labels that have no value beside them, by index."""
    filled_indexes = [index for index in range(0, len(parts), 2) if parts[index].strip()]
    for index, column_label in column_labels.items():
        # A label in the first column may be a row's name, and the cells below it the names of other rows.
        parts[index] = mask_cell(column_label, parts[index], index not in filled_indexes[:1])
    is_name_and_value = len(filled_indexes) == 2 and parts[1] in "|\t"
    labels = {}
    for index in filled_indexes:
        if label := parse_label(parts[index]):
            if index + 2 < len(parts):
                parts[index + 2] = mask_cell(label, parts[index + 2], is_name_and_value)
                if MASK in parts[index + 2]:
                    continue
            labels[index] = label
    return labels
