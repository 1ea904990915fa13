import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.deletion import delete_memory
from curation.erasure import erase_memory
from memories.models import Memory
from memories.score import compute_score
from memories.storage import MemoryInput, store_memory
from owners.changes import ASSISTANT
from owners.errors import InvalidRequestError
from tests.factories import create_memory, create_truth, get_past_time


def get_usage_status(memory):
    return Memory.objects.with_usage_status().get(pk=memory.pk)


def test_repeat_adds_an_access_and_no_memory(ada):
    first = create_memory(ada, "I play the oboe", 9, "a")
    assert get_usage_status(first).access_count == 0
    assert (
        create_memory(ada, " i play the OBOE.", 2, "b")
        == create_memory(ada, "I play the oboe", 5, "b")
        == first
    )
    memory = get_usage_status(first)
    assert (memory.access_count, memory.times_said, (get_past_time(0) - memory.stated_at).days) == (1, 2, 2)


def test_missing_conversation_id_defaults_to_one_per_day(ada):
    for days_ago in (3, 3, 2):
        memory = create_memory(ada, "I play the oboe", days_ago)
    assert get_usage_status(memory).times_said == 2


def test_a_memory_that_backs_a_truth_earns_no_more_accesses(ada):
    create_truth(ada, "Plays the oboe", evidence="I play the oboe")
    assert get_usage_status(create_memory(ada, "I play the oboe", conversation="b")).access_count == 0


def test_resent_statement_does_not_recreate_a_memory(ada):
    saying = MemoryInput("I play the oboe", stated_at=get_past_time(3), conversation_id="a")
    memory = store_memory(ada, saying)
    delete_memory(memory, ASSISTANT)
    assert store_memory(ada, saying).status == "retired"
    erase_memory(memory)
    with pytest.raises(InvalidRequestError, match="erased"):
        store_memory(ada, saying)
    assert create_memory(ada, "I play the oboe").status == "active"


@pytest.mark.parametrize(
    "saying",
    [
        MemoryInput(" \0 "),
        MemoryInput("x" * 10_001),
        MemoryInput("x", importance=1.1),
        MemoryInput("x", importance=float("nan")),
        MemoryInput("x", stated_at=get_past_time(-2)),
        MemoryInput("x", conversation_id="c" * 201),
    ],
)
def test_bad_input_is_refused(ada, saying):
    with pytest.raises(InvalidRequestError):
        store_memory(ada, saying)
    assert not Memory.objects.exists()


@given(text=st.text(st.characters(), max_size=40))
def test_any_text_is_stored_once(ada, text):
    assert create_memory(ada, f"Note {text}") == create_memory(ada, f"Note {text}")


@given(st.integers(0, 50), st.floats(-1, 400), st.integers(0, 5))
def test_more_use_never_lowers_a_score_of_0_to_100(accesses, idle_days, generation):
    last_used = get_past_time(idle_days)
    assert (
        0
        <= compute_score(accesses, last_used, generation).total
        <= compute_score(accesses + 1, last_used, generation).total
        <= 100
    )


def test_future_dated_statement_is_clamped_and_deduplicated(ada):
    saying = MemoryInput("I play the oboe", stated_at=get_past_time(-0.3))
    memory = store_memory(ada, saying)
    assert memory.stated_at <= get_past_time(0)
    delete_memory(memory, ASSISTANT)
    assert store_memory(ada, saying).status == "retired"
