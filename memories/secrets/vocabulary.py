"""The labels that announce a secret, and the tests that tell a secret value from an ordinary word."""

import re

MASK = "[secret]"

PASSWORD_LABEL = (
    r"pass?(?:word|wort|wd)s?|pass(?:phrase|code)|pwd|p/?w|(?:seed|recovery) phrase"
    r"|kennwort|wachtwoord|mot de passe|contraseña|senha|hasło|lösenord|пароль"
)
# These also have everyday meanings, so the value must look like a key or a code.
KEY_LABEL = r"key|token|secret|credentials?|bearer|authorization: basic|sig|psk"
CODE_LABEL = (
    r"pin(?: code| number)?|cv[vc]2?|card number|combination(?= (?:for|to|of) )|(?:safe|lock) combination"
    r"|(?:security|door|alarm|gate|access|recovery|backup|keypad|garage|entry|safe"
    r"|(?:un|pad)?lock(?:box|er)?) code"
)
# A cheap test on lower-case text. It must match wherever any label does.
LABEL_PREFILTER = re.compile(
    r"pas|p/?w|phrase|wor[dt]|woord|se[nc]|contra|has|парол|密码|パスワ"
    r"|key|token|cred|bearer|basic|sig|psk|pin|cv|code|card|combin"
)
# The word before "pass" or "key" that makes it a credential, unlike "ski pass" or "cache key".
CREDENTIAL_QUALIFIER = re.compile(
    r"api|secret|auth|client|licen[cs]e|admin|root|sudo|user|login|account|e?mail|gmail"
    r"|db|database|mysql|postgres|redis|smtp|ftp|ssh|vpn|server|router|wi-?fi|wlan|wpa\d?",
    re.IGNORECASE,
)

DIGIT = re.compile(r"\d")
NUMERIC_CODE = re.compile(r"\d(?:[ -]?\d){2,18}\b")
NON_WORD_PATTERN = re.compile(r"\d|[a-z][A-Z]|[_@#$%^&*+=~|\\]|[!?].")
# Quantities, dates, URLs, variables, placeholders and function calls.
NON_SECRET_VALUE = re.compile(
    r"\d{1,3}\+?(?:-\w+)?|\d{4}-\d\d-\d\d|[12]FA|SHA-?\d+|\w+://\S*|\$\{?\w+\}?|<.*>|\*+|[a-z_.]+[(\[].*"
    r"|\[secret].*"
)
# Words that follow a label in a sentence which does not give the secret.
FUNCTION_WORD = re.compile(
    r"a|an|the|my|your|our|his|her|their|its?|it['’]s|this|that|these|i|i['’]\w+|we|you|he|she|they|not|no|never"
    r"|too|very|so|quite|pretty|way|also|always|often|still|already|now|just|only|again|much|more|less|most|rather"
    r"|in|on|at|for|from|with|without|by|of|to|as|about|over|under|like|and|or|but|because|if|when|since|which"
    r"|what|where|how|why|some\w*|any\w*|nothing|none|one|all|both|is|are|was|be|being|been|do|does|don['’]t"
    r"|can|should|must|will|please|here|there|up|out|off|down|due|kind|sort|at|every\w*|today|yesterday|last"
    r"|going|long|short|weak|strong|easy|hard|nicht|zu|sehr|muy|trop|très|muito",
    re.IGNORECASE,
)
PASSWORD_TOPIC_WORD = re.compile(
    r"\w+(?:ion|ity|ment|ance|ery)|(?:manager|field|prompt|login|form|box|pair|combo|hint|rule|change|check|file)s?"
    r"|auth|policy|policies|hash|hashes|hygiene|strength|length|storage|support|access|help|issues?|problems?",
    re.IGNORECASE,
)
DESCRIPTION = re.compile(
    r"\w{3,}(?:ed|ing|ly|ble|less|ful|ous|ive)|(?:in)?(?:correct|valid|secure)|(?:un)?(?:safe|known)|wrong|right|bad"
    r"|good|fine|ok|okay|simple|complex|difficult|different|same|similar|unique|random|old|new|empty|blank|null"
    r"|lost|gone|stolen|forgotten|written|hidden|kept|sent|set|reset|private|secret|public|optional|mandatory"
    r"|necessary|important|enough|temporary|awful|rubbish|longer|shorter|stronger|weaker|better|worse|case|true"
    r"|slow|fast|broken|flaky|false|str|string|text|falsch"
    r"|two|three|four|five|six|seven|eight|nine|ten|twelve|sixteen|twenty",
    re.IGNORECASE,
)
# Headings and field names that appear beside a password label in tables, forms and lists.
FIELD_NAME = re.compile(
    rf"{PASSWORD_LABEL}|(?:user|nick|host)?name|(?:user|note|comment|value|detail|account|site|url|role|tag)s?"
    r"|e?-?mail|phone|address|website|service|server|host|port|type|status|date|title|category|default|example"
    r"|log(?:in|on|out)|sign-?(?:in|up)|register|submit|cancel|continue|confirm|next|back|save|show|hide|forgot"
    r"|yes|done|todo|varchar|thanks|tomorrow",
    re.IGNORECASE,
)


def is_password_like(word: str) -> bool:
    """Return whether `word` has a digit, a symbol or an inner capital, and no other known format."""
    return len(word) >= 4 and bool(NON_WORD_PATTERN.search(word)) and not NON_SECRET_VALUE.fullmatch(word)


def is_ordinary_word(word: str) -> bool:
    """Return whether `word` is more likely to describe a password than to be one."""
    patterns = (FUNCTION_WORD, DESCRIPTION, PASSWORD_TOPIC_WORD, FIELD_NAME)
    return any(pattern.fullmatch(word) for pattern in patterns)


def is_key_like(value: str, min_length: int) -> bool:
    """Return whether `value` is one ASCII token of at least `min_length` characters."""
    return (
        len(value) >= min_length
        and value.isascii()
        and " " not in value
        and not NON_SECRET_VALUE.fullmatch(value)
    )
