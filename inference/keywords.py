"""Search keywords: stems, names, numbers, and character bigrams for scripts without spaces."""

import re
import unicodedata
import zlib
from datetime import datetime

from Stemmer import Stemmer

STOP_WORD_TEXT = """
    a about am an and any are as at be been being but by can could d did do does for from had has have he her
    here hers him his how i if in into is it its just ll m me might my of on or our please re s shall she
    should so some t than that the their them then there these they this those to us user ve was we were what
    when where which who whom whose why will with would you your
    also anything anyone best better bit don even ever everything find get gets getting give go goes going
    good got help ideas im know let like lot make many more most much need now one other out really recommend
    see someone something somewhere still suggest take tell thanks thing things think today tomorrow tonight
    too try up very want way well
"""
STOP_WORDS = frozenset(STOP_WORD_TEXT.split())
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

HAN = "\u3400-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Hangul, which joins particles to its words.
UNSPACED = f"\u0e00-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3{HAN}"
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
IDEOGRAPH = re.compile(f"[{HAN}]")
ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
# To `re`, the vowel signs of Indic scripts are not letters. A word may end as C++ and C# do.
WORD = re.compile(r"\d+|(?:[^\W\d_]|[\u0900-\u0963\u0971-\u0dff])+(?:\+\+|#)?")
CODE = re.compile(r"[^\W_]+(?:[-.,/:][^\W_]+)*")
DIGIT = re.compile(r"\d")
MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
DATE = re.compile(rf"\b{MONTH}[.,]? (?:\d\d?\w{{0,2}},? )?(\d{{4}})\b|\b(\d{{4}}-\d\d)\b")

stemmer = Stemmer("english", 0)  # without its cache it never releases the GIL, so it is thread-safe


def extract_keywords(text: str) -> set[str]:
    keywords: set[str] = set()
    text = text.casefold()
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.encode(errors="ignore").decode())
        text = unicodedata.normalize("NFC", ACCENT.sub("", text)).casefold()
        for run in UNSPACED_RUN.findall(text):  # character bigrams replace words
            keywords.update(run[i : i + 2] for i in range(max(1, len(run) - 1)))
        keywords.update(IDEOGRAPH.findall(text))
        text = UNSPACED_RUN.sub(" ", text)
    keywords.update(stemmer.stemWords([word for word in WORD.findall(text) if word not in STOP_WORDS]))
    if DIGIT.search(text):  # "AB-1234" is "ab1234", and "4,500" is "4500"
        keywords.update("".join(WORD.findall(code)) for code in CODE.findall(text) if DIGIT.search(code))
    return keywords


def format_month(timestamp: datetime) -> str:
    return f"{timestamp.year}-{timestamp.month:02}"


def extract_months(text: str) -> set[str]:
    """Return months formatted by `format_month`. A month name without a year is ambiguous and ignored."""
    return {iso or f"{year}-{MONTHS.index(name) + 1:02}" for name, year, iso in DATE.findall(text.casefold())}


def hash_keywords(words: set[str]) -> list[int]:
    return [zlib.crc32(word.encode()) for word in words]
