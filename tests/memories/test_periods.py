from datetime import date, datetime, timedelta, timezone

import pytest

from memories.periods import estimate_expiry, find_period

# A Wednesday evening in California, when it is already Thursday in UTC.
NOW = datetime(2026, 9, 16, 21, 30, tzinfo=timezone(timedelta(hours=-7)))


@pytest.mark.parametrize(
    ("text", "first_day", "day_count"),
    [
        ("What did I eat yesterday?", "2026-09-15", 1),
        ("the day before yesterday", "2026-09-14", 1),
        ("What did I cook on Tuesday?", "2026-09-15", 1),
        ("on friday", "2026-09-11", 1),
        ("What did I read last Sunday?", "2026-09-13", 1),
        ("last wednesday", "2026-09-09", 1),
        ("last weekend", "2026-09-12", 2),
        ("last week", "2026-09-07", 7),
        ("this month", "2026-09-01", 30),
        ("last year", "2025-01-01", 365),
        ("last March", "2026-03-01", 31),
        ("last September", "2025-09-01", 30),
        ("in November", "2025-11-01", 30),
        ("in May 2023", "2023-05-01", 31),
        ("in Dec 2023", "2023-12-01", 31),
        ("on 4 May", "2026-05-04", 1),
        ("on the 4th of October", "2025-10-04", 1),
        ("May 4, 2023", "2023-05-04", 1),
        ("in 2024-02-29", "2024-02-29", 1),
        ("in 2024", "2024-01-01", 366),
        ("three days ago", "2026-09-13", 1),
        ("2 weeks ago", "2026-08-31", 7),
        ("in the last 10 days", "2026-09-06", 11),
    ],
)
def test_a_period_is_resolved_on_the_local_clock(text, first_day, day_count):
    period = find_period(text, NOW)
    assert (str(period.start.date()), (period.end - period.start).days) == (first_day, day_count)


@pytest.mark.parametrize(
    "text", ["May I ask something?", "we march on", "17 times 23", "once a week", "31 June"]
)
def test_other_text_has_no_period(text):
    assert find_period(text, NOW) is None


@pytest.mark.parametrize(
    ("text", "last_day"),
    [
        ("I'm in Osaka this week", date(2026, 9, 20)),
        ("off sick today", date(2026, 9, 16)),
        ("away until Monday", date(2026, 9, 21)),
        ("on crutches for six weeks", date(2026, 10, 28)),
        ("in Lisbon until March", date(2027, 3, 31)),
        ("ill since yesterday", date(2026, 10, 16)),
        ("on crutches since Monday", date(2026, 10, 16)),
        ("the kitchen is being redone", date(2026, 10, 16)),
    ],
)
def test_a_temporary_state_expires_with_the_period_that_it_names(text, last_day):
    assert (estimate_expiry(text, NOW) - timedelta(seconds=1)).date() == last_day
