import pytest
from django.forms import model_to_dict

from curation.erasure import erase_owner
from memories.models import Memory
from memories.storage import MemoryInput, store_memory
from owners.errors import NotFoundError
from tests.factories import get_past_time, refetch


def dump_written_rows(owner):
    [memory] = Memory.objects.filter(owner=owner).values()
    [statement] = Memory.objects.get(owner=owner).statements.all()
    moments = {name: bool(memory.pop(name)) for name in ("created_at", "due_at")}
    del memory["id"], memory["owner_id"]
    memory["embedding"] = list(memory["embedding"])
    statement_fields = model_to_dict(statement, exclude=["id", "memory"])
    return memory, moments, statement_fields, owner.receipts.count(), refetch(owner).version


@pytest.mark.parametrize("days_ago", [None, 3])
def test_fast_insert_matches_the_orm_path(ada, bob, monkeypatch, time_machine, days_ago):
    time_machine.move_to(get_past_time(0), tick=False)
    saying = MemoryInput(
        "I keep 100% of the 'honey'",
        "habit",
        "hobbies",
        1,
        days_ago and get_past_time(days_ago),
        "c",
        "7",
        "q",
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            "memories.storage.save_memories", lambda *arguments: pytest.fail("It took the long way.")
        )
        store_memory(ada, saying)
    monkeypatch.setattr("memories.storage.store_if_new", lambda *rows: False)
    store_memory(bob, saying)

    assert dump_written_rows(ada) == dump_written_rows(bob)


def test_nothing_is_stored_for_an_erased_owner(ada):
    erase_owner(refetch(ada))
    with pytest.raises(NotFoundError):
        store_memory(ada, MemoryInput("I keep bees"))
    assert not Memory.objects.exists()
