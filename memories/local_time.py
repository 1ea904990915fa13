"""The person's own clock: the UTC offset that a statement came with, or else the owner's time zone."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache

SECONDS_PER_DAY = 86_400


def get_utc_offset(timestamp: datetime) -> int | None:
    """Return minutes east of UTC. UTC itself gives None, because servers and exports use it everywhere."""
    offset = timestamp.utcoffset()
    return offset // timedelta(minutes=1) if offset else None


def resolve_utc_offset(timestamp: datetime, utc_offset: int | None) -> int | None:
    """A date with no time is stored as midnight UTC, and must stay that date in every time zone."""
    return 0 if utc_offset is None and timestamp.timestamp() % SECONDS_PER_DAY == 0 else utc_offset


def to_local_time(timestamp: datetime, utc_offset: int | None, zone: tzinfo) -> datetime:
    minutes = resolve_utc_offset(timestamp, utc_offset)
    return timestamp.astimezone(zone if minutes is None else get_fixed_zone(minutes))


@cache
def get_fixed_zone(utc_offset: int) -> tzinfo:
    return timezone(timedelta(minutes=utc_offset)) if utc_offset else UTC
