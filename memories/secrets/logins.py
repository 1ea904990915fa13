"""Passwords that follow a username and have no label of their own: "the login is root / …"."""

import re

from memories.secrets.vocabulary import DIGIT, MASK, is_ordinary_word, is_password_like

PREFILTER = re.compile(r"log|sign|cred|account|user|admin|root|identified|chpasswd")
DEFAULT_ACCOUNT = re.compile(r"root|admin(?:istrator)?|guest|pi|postgres|sa|ubuntu|test|demo")
USERNAME = r"(?P<username>[^\W_][\w.@+-]{0,60}+)"
PASSWORD = r"(?P<password>[^\s/:]{4,100}+)(?![^\s])"
LABELED_PAIR = re.compile(
    r"\b(?:(?P<both_labels>user(?:name)?(?: ?/ ?| and )pass(?:word)?)"
    r"|(?:log|sign)(?:ged|ed)?[ -]?in (?:as|with)"
    r"|log[io]ns?(?: details| info)?|creds|credentials|(?P<account>account))"
    r"(?: (?:for|to|on|at)(?: [^\s:]{1,60}+){1,4}?)??(?P<link> (?:is|are|was|were):?|:)?\s{1,3}+"
    rf"{USERNAME}(?: ?/ ?|:|(?(both_labels)(?: and|,) |(?!))){PASSWORD}",
    re.IGNORECASE,
)
DEFAULT_ACCOUNT_PAIR = re.compile(rf"(?<![^\s(])(?:root|admin)(?: / |:){PASSWORD}")
COMMAND_PAIR = re.compile(
    r"(\bIDENTIFIED (?:WITH \w{1,40} )?BY )'[^'\n]{1,200}+'"
    r"|(\becho [\"']?[\w.-]{1,60}+:)(?!\$|\[secret])[^\s\"']{1,200}+(?=[\"']? ?\| ?(?:sudo )?chpasswd)",
    re.IGNORECASE,
)


def mask_login_pairs(text: str) -> str:
    if not PREFILTER.search(text.lower()):
        return text
    text = LABELED_PAIR.sub(mask_labeled_pair, COMMAND_PAIR.sub(rf"\1\2{MASK}", text))
    return DEFAULT_ACCOUNT_PAIR.sub(
        lambda match: replace_password(match) if is_strong_password(get_password(match)) else match[0], text
    )


def get_password(match: re.Match[str]) -> str:
    return match["password"].rstrip(".,;)")


def replace_password(match: re.Match[str]) -> str:
    start = match.start("password") - match.start()
    return match[0][:start] + MASK + match[0][start + len(get_password(match)) :]


def is_strong_password(word: str) -> bool:
    """An inner capital is not enough here, because "Google / GitHub" has the shape of a login pair."""
    return is_password_like(word) and bool(DIGIT.search(word) or not word.isalpha()) and not word.isdigit()


def mask_labeled_pair(match: re.Match[str]) -> str:
    username, password = match["username"], get_password(match)
    if MASK in password:
        return match[0]
    if DEFAULT_ACCOUNT.fullmatch(username):
        is_secret = is_strong_password(password) or not match["account"]
    elif is_ordinary_word(username):
        is_secret = False
    else:
        is_plain_pair = (
            (username + password).islower() and password.isalpha() and not is_ordinary_word(password)
        )
        is_secret = is_strong_password(password) or (
            is_plain_pair and bool(match["link"]) and not match["account"]
        )
    return replace_password(match) if is_secret else match[0]
