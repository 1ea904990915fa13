"""Secrets that a label in the same sentence or assignment identifies: "my password is …", `API_KEY=…`."""

import re
from itertools import takewhile

from memories.secrets.vocabulary import (
    CODE_LABEL,
    CREDENTIAL_QUALIFIER,
    DESCRIPTION,
    DIGIT,
    FUNCTION_WORD,
    KEY_LABEL,
    MASK,
    NON_SECRET_VALUE,
    NUMERIC_CODE,
    PASSWORD_LABEL,
    PASSWORD_TOPIC_WORD,
    is_key_like,
    is_password_like,
)

MAX_VALUE_LENGTH = 300
CONTEXT_LENGTH = 60

LABEL_BEFORE_SECRET = re.compile(
    r"(?:(?<![^\W_])|(?-i:(?=[A-Z]))|(?=password))"
    rf"(?:(?P<password>{PASSWORD_LABEL})|(?P<code>{CODE_LABEL})|(?P<bare_pass>pass)|{KEY_LABEL})(?![^\W_])"
    r"(?: \([^()\n]{1,40}\))?"
    # The link is an assignment operator, markup, a verb phrase, or only a space.
    r"(?P<link>[\"'*`]{0,3}[ \t]{0,9}(?:=>|:=|->|→|:|=(?!=)|[-–—] )\**"
    r"|>(?=[^<\n]{1,200}</)|:?</t[dh]>\s{0,20}<td[^<>]{0,60}>|\" value="
    r"|(?: (?:for|to|of|on|at|in|from|i|we)(?: [^\s:]{0,60}[^\s:.!?]){1,6}?| here| there|,[^,.\n]{1,40},)??"
    r"(?::|[?.] it(?:['’]s| is)(?= )"
    r"|(?:['’]s| (?:is|was|(?:will|might|should|used to) be|(?:changed|set|reset) to|ist|lautet|es|est|[éè]))"
    r"(?: (?:now|still|just|actually|set to|going to be))?:?(?=\s))"
    r"| (?:to|as)(?= )|,?(?= ))(?P<space>\s{0,9}+)"
    r"|(?P<unspaced>密码|パスワード)[是为は:： ]{1,3}",
    re.IGNORECASE,
)
LABEL_AFTER_SECRET = re.compile(
    rf"(?<!\S)\S{{4,200}}+(?= (?:is|as) (?:my|the|our) (?:\w{{1,20}} ){{0,2}}(?:{PASSWORD_LABEL})\b(?! \w))",
    re.IGNORECASE,
)
QUOTED = re.compile(r"(?:\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[“‘][^”’\n]{1,200}[”’])")
UNQUOTED = re.compile(r"(?:[^\s&<]++|<(?!/)|&(?!\w{1,30}=))++")
WORDS = re.compile(r"[^\W\d_]{1,30}(?:['’]\w+)?(?: [^\W\d_]{1,30}\b(?:['’]\w+)?){0,23}")
ASCII_RUN = re.compile(r"[!-~]{4,}")
CREDENTIAL_PREFIX = re.compile(r"(?:\b(?:with|using|and)(?: the)? |, |--)$", re.IGNORECASE)
LAST_WORD = re.compile(r"(?<![^\W_])([^\W_]++)[ -]?$")
USERNAME_LABEL = re.compile(r"\b(?:user(?:name)?|login|e?mail)\b|@", re.IGNORECASE)
PASSWORD_VARIABLE = re.compile(r"[a-z_.]*pass(?:word|wd)[a-z_]*")


def mask_labeled_secrets(text: str) -> str:
    """Labels inside a value are also read, so that a chain of labels is masked in one pass."""
    parts, masked_until = [], 0
    for label in LABEL_BEFORE_SECRET.finditer(text):
        start = label.end()
        if MASK in text[start : start + len(MASK) + 1]:
            continue
        if secret := find_secret(label, text[start : start + MAX_VALUE_LENGTH]):
            if start >= masked_until:
                parts += [text[masked_until:start], MASK]
            masked_until = max(masked_until, start + len(secret))
    text = "".join([*parts, text[masked_until:]])
    return LABEL_AFTER_SECRET.sub(lambda match: MASK if is_password_like(match[0]) else match[0], text)


def find_secret(label: re.Match[str], rest: str) -> str:
    """Return the prefix of `rest`, the text after `label`, that is a secret. It is empty if there is none."""
    if label["unspaced"]:
        return match_prefix(ASCII_RUN, rest)
    if label["code"]:
        return match_prefix(NUMERIC_CODE, rest)
    if label["bare_pass"]:
        return find_password_after_pass(label, rest)
    return find_password(label, rest) if label["password"] else find_key(label, rest)


def match_prefix(pattern: re.Pattern[str], text: str) -> str:
    return match[0] if (match := pattern.match(text)) else ""


def match_unquoted_word(text: str) -> str:
    return match_prefix(UNQUOTED, text).rstrip(".,;:)}\"'”`")


def get_preceding_text(label: re.Match[str]) -> str:
    return label.string[max(0, label.start() - CONTEXT_LENGTH) : label.start()]


def find_password(label: re.Match[str], rest: str) -> str:
    link, word = label["link"].strip(), match_unquoted_word(rest)
    if (quoted := match_prefix(QUOTED, rest)) and (link.strip(",") or " " not in quoted):
        return quoted
    if label["link"] == " =" and PASSWORD_VARIABLE.fullmatch(word):
        return ""
    if is_password_like(word.rstrip("!?")):
        return word
    # A plain word on a later line is left to `mask_following_lines`, and a new sentence is not a value.
    if "\n" in label["space"] or link.startswith(("?", ".")) or NON_SECRET_VALUE.fullmatch(word):
        return ""
    follows_username = not link and CREDENTIAL_PREFIX.search(get_preceding_text(label))
    if link in ("", ",", "as") and not follows_username:
        return ""
    if link.endswith("=") or (word.count("-") > 1 and not DESCRIPTION.fullmatch(word.partition("-")[0])):
        return "" if DESCRIPTION.fullmatch(word) else word
    words = list(takewhile(lambda item: not FUNCTION_WORD.fullmatch(item), match_prefix(WORDS, rest).split()))
    phrase = " ".join(words)
    if not words or (DESCRIPTION.fullmatch(words[0]) and not words[0].istitle() and len(words) < 4):
        return ""
    # "Changed my password to sunshine" has one, and "a password to open files" has none.
    if follows_username or link == "to" or link.endswith(("might be", "should be")):
        ends_clause = len(words) == 1 and not rest[len(phrase) :].startswith(" ")
        return word if ends_clause and not PASSWORD_TOPIC_WORD.fullmatch(word) else ""
    return max(phrase, word, key=len)


def find_password_after_pass(label: re.Match[str], rest: str) -> str:
    """After an unknown qualifier, as in "ski pass", only a value that cannot be a product name is masked."""
    preceding_text, word = get_preceding_text(label), match_unquoted_word(rest)
    qualifier = LAST_WORD.search(preceding_text)
    is_credential = (
        not qualifier or CREDENTIAL_QUALIFIER.fullmatch(qualifier[1]) or USERNAME_LABEL.search(preceding_text)
    )
    if is_credential and label["link"].rstrip("*").endswith((":", "=")):
        return find_password(label, rest)
    if not (is_password_like(word) and DIGIT.search(word) and any(map(str.isalpha, word))):
        return ""
    return word if is_credential or (label["link"] and (word[0].islower() or not word.isalnum())) else ""


def find_key(label: re.Match[str], rest: str) -> str:
    word = match_prefix(QUOTED, rest) or match_unquoted_word(rest)
    value, has_link = word.strip("\"'`“”‘’"), bool(label["link"].strip())
    preceding_text = get_preceding_text(label).rstrip(" _-").lower()
    is_credential = preceding_text.endswith(
        ("api", "secret", "access", "auth", "client", "license", "licence")
    )
    if not is_key_like(value, min_length=8 if is_credential or has_link else 16):
        return ""
    is_plain_word = value.isalpha() and len(value) < 20
    return word if len(DIGIT.findall(value)) > 1 or (is_credential and has_link and not is_plain_word) else ""
