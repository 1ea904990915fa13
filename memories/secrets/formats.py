"""Secrets that their own format identifies: private keys, tokens, card numbers, URLs and command lines."""

import re
from functools import cache
from importlib import import_module
from itertools import pairwise

from memories.secrets.vocabulary import MASK

PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----|(?:\s++[\w+/=]{16,}+)*+)"
)
URL_PASSWORD = re.compile(
    r"(://[^\s/:@]{0,100}+:)(?!\d+[/?#])[^\s@]{1,200}+(?:@[^\s@/]{1,100}+(?=@)){0,5}(?=@[\w\[])"
    r"|(\bcurl\b[^\n]{0,200}? (?:-u|--user) [\"']?[^\s:]{1,100}+:)[^\s\"']++"
)
# These programs take the password directly after a one-letter flag.
PASSWORD_FLAG = re.compile(
    r"(\b(?:mysql|mariadb)[\w-]{0,10} (?:[^\n]{0,200}? )??-p|\bsshpass -p ?"
    r"|\bredis-cli (?:[^\n]{0,200}? )??-a )"
    r"(?!\$|\[secret])(?:'[^'\n]{1,200}+'|\"[^\"\n]{1,200}+\"|[^\s\"'`]++)"
)
CARD = re.compile(
    r"(?<![\w.+/-])(?=[3-6]|2[2-7])"
    r"(?:\d{13,19}|\d{4}([ .-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?![\w-]|\.\d)"
)

# The lookbehind allows one attempt per run of these characters. Without it a run of dots is quadratic.
TOKEN = re.compile(r"(?<![A-Za-z0-9_+/.:-])[A-Za-z0-9_+/.:-]{19,}[A-Za-z0-9_+/-]=*")
DETECTORS = (
    *("aws", "discord", "github_token", "gitlab_token", "jwt", "mailchimp", "openai", "pypi_token"),
    *("sendgrid", "slack", "square_oauth", "stripe", "telegram_token", "twilio"),
)
# Issuers and formats that detect-secrets lacks.
VENDOR_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:sk-(?:ant|proj|or|svcacct|admin)-|sk-(?=[a-z-]{0,40}[A-Z0-9])(?![\w-]{0,14}-[a-z]+-)"
    r"|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|(?:hf|npm|gsk|r8|shpat|dop_v1)_(?=[A-Za-z0-9]{20})"
    r"|xox[a-z]-|xapp-|AIza|ya29\.|GOCSPX-|(?:xai|pplx)-(?=[A-Za-z0-9]{20})|AGE-SECRET-KEY-|iris_(?=\w*\d))[\w-]{12}"
)
RANDOM_RUN = re.compile(r"[A-Za-z0-9+/_-]{32,}")


def mask_known_formats(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = PRIVATE_KEY.sub(MASK, text)
    if "://" in text or "curl" in text:
        text = URL_PASSWORD.sub(rf"\1\2{MASK}", text)
    if " -p" in text or " -a " in text:
        text = PASSWORD_FLAG.sub(rf"\1{MASK}", text)
    text = TOKEN.sub(mask_token, text)
    return CARD.sub(lambda match: MASK if is_luhn_valid(match[0]) else match[0], text)


@cache
def load_token_patterns() -> list[re.Pattern[str]]:
    """Import detect-secrets lazily, on the first match of TOKEN."""
    modules = [import_module(f"detect_secrets.plugins.{name}") for name in DETECTORS]
    plugins = (
        value for module in modules for name, value in vars(module).items() if name.endswith("Detector")
    )
    denylists = (plugin.denylist for plugin in plugins if isinstance(plugin.denylist, list | tuple))
    return [VENDOR_TOKEN, *(pattern for patterns in denylists for pattern in patterns)]


def mask_token(match: re.Match[str]) -> str:
    token = match[0]
    if starts := [hit.start() for pattern in load_token_patterns() if (hit := pattern.search(token, 0, 400))]:
        return token[: min(starts)] + MASK
    # An id in a URL has the entropy of a key, but is not a secret.
    return (
        token
        if "//" in token[:10]
        else RANDOM_RUN.sub(lambda run: MASK if is_random(run[0]) else run[0], token)
    )


def is_random(run: str) -> bool:
    """Upper case, lower case and digits alternate more often in a key than in an identifier or a path."""
    classes = [char.isupper() + 2 * char.islower() for char in run[:200] if char.isalnum()]
    transition_count = sum(left != right for left, right in pairwise(classes))
    return len(set(classes)) == 3 and transition_count > 0.45 * len(classes)


def is_luhn_valid(number: str) -> bool:
    digits = [int(char) for char in reversed(number) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
