"""Finding the date or period that a text mentions. A pattern locates it, and dateutil resolves it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from dateutil import parser
from dateutil.relativedelta import relativedelta

DAY = timedelta(days=1)
DEFAULT_LIFETIME = timedelta(days=30)  # of a temporary state that names no end
MAX_SCANNED_LENGTH = 2_000

MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
SHORT_MONTH = f"{MONTH}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
COUNTS = {"a": 1, "an": 1, "couple of": 2, "few": 3} | {
    word: count for count, word in enumerate(NUMBER_WORDS, 1)
}
DAY_OFFSETS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0),
    "tomorrow": 1,
}
DAY_NUMBER, YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
QUANTITY = (
    rf"(?P<count>\d{{1,3}}|{'|'.join(map(re.escape, COUNTS))})[ ](?P<counted>day|week|fortnight|month|year)s?"
)
PERIOD_PATTERN = re.compile(
    rf"""\b(?:
        (?P<day>{YEAR}-\d\d-\d\d
            | (?: {DAY_NUMBER}[ ](?:of[ ])?(?:{SHORT_MONTH})
                | (?:{SHORT_MONTH})\.?[ ](?:the[ ])?{DAY_NUMBER} )
              (?:,?[ ]{YEAR})? )
      | (?P<month>{YEAR}-\d\d | (?:{SHORT_MONTH}),?[ ](?:of[ ])?{YEAR})
      | (?:in|during|since|until)[ ](?P<year>{YEAR})(?!-)
      | (?P<named_day>{"|".join(map(re.escape, DAY_OFFSETS))})
      | (?:(?P<span>last|past|next|for|another)[ ](?:a[ ](?=few|couple))?)? {QUANTITY} (?P<ago>[ ]ago)?
      | (?:(?P<modifier>last|past|this|next|in|during|since|until|till|of|the)[ ])?
        (?P<name>{"|".join(WEEKDAYS)}|weekend|week|month|year|(?:{MONTH})(?![ ,.]+(?:of[ ]|the[ ])?\d))
    )\b""",
    re.VERBOSE,
)
SINCE_PATTERN = re.compile(r"\bsince (?:the |last |\d\w* |of )*\w+", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    """From `start` up to but excluding `end`. A naive bound is a time on the person's own clock."""

    start: datetime | None = None
    end: datetime | None = None

    def contains(self, timestamp: datetime) -> bool:
        """`timestamp` is in the person's local time."""
        return self.overlaps(timestamp, timestamp)

    def overlaps(self, first: datetime, last: datetime) -> bool:
        def align(timestamp: datetime, bound: datetime) -> datetime:
            return timestamp if bound.tzinfo else timestamp.replace(tzinfo=None)

        return (not self.start or align(last, self.start) >= self.start) and (
            not self.end or align(first, self.end) < self.end
        )


def find_period(text: str, now: datetime) -> Period | None:
    """Return the first period in `text`, as of the local time `now`. An ambiguous one is in the past."""
    return next((Period(*bounds) for bounds in iter_periods(text, now, prefer_future=False)), None)


def estimate_expiry(text: str, stated_at: datetime) -> datetime:
    """Return the end of the latest period in `text`, which describes a temporary state at a local time."""
    text = SINCE_PATTERN.sub("", text)  # the start of a state says nothing about its end
    ends = (
        end.replace(tzinfo=stated_at.tzinfo) for _, end in iter_periods(text, stated_at, prefer_future=True)
    )
    return max((end for end in ends if end > stated_at), default=stated_at + DEFAULT_LIFETIME)


def iter_periods(text: str, now: datetime, prefer_future: bool) -> Iterator[tuple[datetime, datetime]]:
    today = datetime.combine(now.date(), time())
    for match in PERIOD_PATTERN.finditer(" ".join(text[:MAX_SCANNED_LENGTH].casefold().split())):
        with suppress(ValueError, OverflowError):  # such as 31 June
            if bounds := resolve_match(match, today, prefer_future):
                yield bounds


def resolve_match(
    match: re.Match[str], today: datetime, prefer_future: bool
) -> tuple[datetime, datetime] | None:
    if match["named_day"]:
        return build_bounds(today + DAY * DAY_OFFSETS[match["named_day"]], "day")
    if match["year"]:
        return build_bounds(today.replace(int(match["year"]), 1, 1), "year")
    if written := match["day"] or match["month"]:
        start = parser.parse(written.replace(" the ", " "), default=today.replace(month=1, day=1))
        if not re.search(YEAR, written) and start != today and (start < today) == prefer_future:
            start += relativedelta(years=1 if prefer_future else -1)
        return build_bounds(start, "day" if match["day"] else "month")
    if match["counted"]:
        return resolve_quantity(match, today, prefer_future)
    return resolve_name(match["name"], match["modifier"] or "", today, prefer_future)


def resolve_quantity(
    match: re.Match[str], today: datetime, prefer_future: bool
) -> tuple[datetime, datetime] | None:
    unit, count = match["counted"], COUNTS.get(match["count"]) or int(match["count"])
    length = build_delta(unit, count)
    if match["ago"]:
        return build_bounds(truncate_to_unit(today - length, unit), unit)
    if match["span"] in ("last", "past"):
        return today - length, today + DAY
    return (
        (today, today + length + DAY)
        if match["span"] == "next" or (match["span"] and prefer_future)
        else None
    )


def resolve_name(
    name: str, modifier: str, today: datetime, prefer_future: bool
) -> tuple[datetime, datetime] | None:
    """Resolve a weekday, a month or a unit such as "week". Most need a `modifier` to count as dates."""
    direction = {"last": -1, "past": -1, "next": 1, "this": 0}.get(modifier)
    if name in ("week", "month", "year"):
        if modifier == "past":
            return today - build_delta(name), today + DAY
        start = truncate_to_unit(today, name)
        return None if direction is None else build_bounds(start + build_delta(name, direction), name)
    if name in WEEKDAYS or name == "weekend":
        unit, cycle = "day" if name in WEEKDAYS else "weekend", "week"
        start = truncate_to_unit(today, cycle) + DAY * WEEKDAYS.index(name if unit == "day" else "saturday")
    elif modifier in ("", "the") or (name == "may" and modifier == "this"):
        return None
    else:
        unit, cycle = "month", "year"
        start = parser.parse(name, default=today.replace(day=1))
    end = start + build_delta(unit)
    if direction == -1 or (direction is None and not prefer_future):
        shift = -1 if (end > today if direction else start > today) else 0
    elif direction == 1:
        shift = 1 if start <= today or prefer_future else 0  # an expiry errs late
    else:
        shift = 1 if prefer_future and end <= today else 0
    return build_bounds(start + build_delta(cycle, shift), unit)


def build_delta(unit: str, count: int = 1) -> relativedelta:
    name, factor = {"fortnight": ("week", 2), "weekend": ("day", 2)}.get(unit, (unit, 1))
    arguments: dict[str, Any] = {f"{name}s": count * factor}
    return relativedelta(**arguments)


def build_bounds(start: datetime, unit: str) -> tuple[datetime, datetime]:
    return start, start + build_delta(unit)


def truncate_to_unit(day: datetime, unit: str) -> datetime:
    """Weeks start on Monday."""
    if unit in ("week", "fortnight"):
        return day - DAY * day.weekday()
    return day if unit == "day" else day.replace(month=1 if unit == "year" else day.month, day=1)
