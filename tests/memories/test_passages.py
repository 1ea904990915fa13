import re

from hypothesis import given, settings
from hypothesis import strategies as st

from memories.passages import find_spans

TEXTS = st.text("aAb1éÉİıiΣσς .!\n\t,", max_size=14)


def find_spans_by_pattern(text, passage):
    boundary = r"(?a:(?!(?<=[a-z0-9İı])[a-z0-9İı]))"
    body = r"\s+".join(map(re.escape, passage.rstrip(".! ").split()))
    return [match.span() for match in re.finditer(f"{boundary}{body}{boundary}[.!]*", text, re.I) if body]


@settings(max_examples=500)
@given(TEXTS, TEXTS, TEXTS)
def test_spans_equal_those_of_a_case_insensitive_pattern(before, passage, after):
    text = f"{before}{passage.swapcase().replace(' ', '  ')}{after}{passage}"
    assert find_spans(text, [passage]) == find_spans_by_pattern(text, passage)
