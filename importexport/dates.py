"""Date parsing, and the patterns that find a date in text."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import combinations

from dateutil import parser
from django.utils import timezone

from importexport.options import DATE_ORDERS, DAY_FIRST, MONTH_FIRST, YEAR_FIRST, OptionError
from importexport.report import quote_value
from memories.text import check_date
from owners.errors import InvalidRequestError

MONTH = r"(?:{})\.?".format("|".join(name for names in parser.parserinfo.MONTHS for name in names))
WEEKDAY = "(?:{})".format("|".join(name for names in parser.parserinfo.WEEKDAYS for name in names))
ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
DAY = (
    rf"(?i:(?:{WEEKDAY},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d\.\d\d\.\d\d|\d\d-\d\d-\d\d|(?:{MONTH} {ORDINAL}|{ORDINAL} (?:of )?{MONTH}),? \d{{4}}"
    rf"|\d\d?-{MONTH}-\d\d(?:\d\d)?))(?![\d]|-\d\d-)"
)
TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?+(?:\s?[AaPp]\.?[Mm]\b\.?)?+(?:Z|[+-]\d\d:?\d\d| UTC)?+"
TIMESTAMP = rf"{DAY}(?:(?:T|,? | at ){TIME})?+"
TIMESTAMP_PATTERN = re.compile(TIMESTAMP)
# Groups: a bracketed date, a bare date, the text. "12 March 2024 is my wedding day" does not match.
DATED_LINE_PATTERN = re.compile(
    rf"(?:[\[(]({TIMESTAMP}):?[\])]\.?\s*[-–—:]?|({TIMESTAMP})(?:\s*[:\t–—]|\s+[-|]|\s*[,;]|\.\s"
    rf"|\s(?!\s*(?:is|are|was|will|marks|to|until|through|and|or)\b)))\s*+(?![-–—\s]*+{DAY})(.*\w.*)"
)
NUMERIC_DATE_PATTERN = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
COMPACT_PATTERN = re.compile(r"^((?:19|20)\d{6})(\d{4}|\d{6})$")  # 202403120930 is not a Unix time
OFFSET_NAME_PATTERN = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \([^()]*\)$")  # dateutil would invert the sign
ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
UNCONVENTIONAL_ORDERS = {"/": {YEAR_FIRST}, ".": {YEAR_FIRST, MONTH_FIRST}, "-": set()}  # by separator


class DateParser:
    """Parses one file's dates. If `infer_order` then returns an order, parse them again with it."""

    def __init__(self, order: str = "") -> None:
        self.order = order
        self.location = ""  # of the value being parsed
        self.valid_orders = set(DATE_ORDERS)
        self.conventional_orders = set(DATE_ORDERS)
        self.ambiguities: dict[tuple[str, str], str] = {}  # the first date on which two orders disagree

    def parse(self, value: object, allow_future: bool = False) -> datetime:
        text = COMPACT_PATTERN.sub(r"\1T\2", " ".join(str(value).split()))
        with suppress(ValueError, OverflowError, OSError):
            if len(text) < 100:
                timestamp = self.parse_text(text, allow_future)
                return (
                    timestamp.replace(tzinfo=timestamp.tzinfo or UTC)
                    if allow_future
                    else check_date(timestamp)
                )
        raise InvalidRequestError(
            f"{quote_value(value)} is not a date. Write it like 2024-03-12 or 2024-03-12T09:30:00Z."
        )

    def parse_text(self, text: str, allow_future: bool) -> datetime:
        if re.fullmatch(r"\d+(?:[.,]\d+)?", text) and not re.fullmatch(r"\d{8}", text):
            return parse_number(float(text.replace(",", ".")))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        text = NUMERIC_DATE_PATTERN.sub(lambda match: str(self.resolve_date(match, allow_future)), text, 1)
        text = OFFSET_NAME_PATTERN.sub("", text)
        timestamp = parser.parse(text, default=datetime(4, 1, 1, tzinfo=UTC), tzinfos=get_offset_seconds)
        if timestamp.year == 4:
            raise ValueError("the year is missing")
        return timestamp

    def resolve_date(self, match: re.Match[str], allow_future: bool) -> date:
        first, second, third = map(int, match.group(1, 3, 4))
        layouts = {DAY_FIRST: (third, second, first), MONTH_FIRST: (third, first, second)}
        if len(match[1]) == len(match[4]):
            layouts[YEAR_FIRST] = first, second, third
        candidates = {}
        for order, (year, month, day) in layouts.items():
            with suppress(ValueError):
                candidate = date(parser.parserinfo().convertyear(year), month, day)
                if allow_future or order == self.order or candidate.year <= timezone.now().year:
                    candidates[order] = candidate
        if self.order in candidates:
            return candidates[self.order]
        self.valid_orders &= candidates.keys()
        self.conventional_orders -= UNCONVENTIONAL_ORDERS[match[2]]
        for left, right in combinations(candidates, 2):
            if candidates[left] != candidates[right]:
                self.ambiguities.setdefault((left, right), f"{self.location}: {match[0]!r}")
        return min(candidates.values())

    def infer_order(self) -> str:
        """Return the order that fits every date, or "" if no date was ambiguous."""
        orders = self.valid_orders & self.conventional_orders or self.valid_orders
        for (left, right), example in self.ambiguities.items():
            if self.order or not orders or {left, right} <= orders:
                raise OptionError(
                    f"{example} could have the {left.split('-')[0]} or the {right.split('-')[0]} first. "
                    f"Set `dates` to {left} or {right}, or write dates like 2024-03-12."
                )
        return min(orders) if self.ambiguities else ""


def get_offset_seconds(zone_name: str | None, seconds: int | None) -> int:
    if seconds is None and zone_name and zone_name not in ZONE_HOURS:
        raise ValueError(f"unknown time zone {zone_name}")
    return ZONE_HOURS[zone_name or "UTC"] * 3600 if seconds is None else seconds


def parse_number(number: float) -> datetime:
    """Parse a spreadsheet's day number (1954 to 2119), or a Unix time in seconds or milliseconds."""
    if 20_000 < number < 80_000:
        return datetime(1899, 12, 30, tzinfo=UTC) + timedelta(seconds=round(number * 86_400))
    if number < 1e8:
        raise ValueError(f"{number} is out of range")
    return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)


def is_date(text: str) -> bool:
    return bool(TIMESTAMP_PATTERN.fullmatch(text.strip()))
