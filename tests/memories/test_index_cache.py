import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC

import numpy as np
import pytest
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from conflicts.models import Conflict
from curation.deletion import delete_memory, restore_memory
from curation.erasure import erase_memory, erase_owner
from curation.memories import edit_memory, update_memory_metadata
from memories import index_cache, index_source
from memories.index_segment import Segment
from memories.index_source import get_owner_version
from memories.models import Memory, Snapshot
from owners.changes import ensure_owner, lock_owner
from retrieval.memories import ACTIVE_MEMORY_INDEX, search_memories
from retrieval.recall import update_snapshots
from tests.factories import PERSON, create_memory, create_truth, get_accessed_contents, refetch
from truths.accesses import flush_accesses

STEPS = ["store", "repeat", "edit", "weigh", "delete", "restore", "erase", "prepare", "restart", "search"]


def search_contents(owner):
    return sorted(memory.content for memory in search_memories(owner, "bees", 100, count_access=False))


@pytest.fixture
def rows_read(monkeypatch):
    read, original = [], Segment.from_entries
    monkeypatch.setattr(
        Segment, "from_entries", lambda entries, *rest: read.extend(entries) or original(entries, *rest)
    )
    return read


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9)), min_size=6, max_size=10))
def test_incrementally_updated_index_equals_a_rebuilt_one(db, steps):
    owner = ensure_owner(f"owner {Memory.objects.count()} {steps}"[:150])
    for turn, (step, pick) in enumerate([("store", 1), ("store", 2), ("search", 0), *steps]):
        memories = Memory.objects.filter(owner=owner)
        active, deleted = list(memories.active()), list(memories.exclude(deleted_at=None))
        memory = active[pick % len(active)] if active else None
        if step == "store" or not memory:
            create_memory(owner, f"Hive {turn} has {pick} bees", days_ago=pick)
        else:
            {
                "repeat": lambda m=memory: create_memory(owner, m.content),
                "edit": lambda m=memory, turn=turn: edit_memory(m, f"Wasps came on day {turn}"),
                "weigh": lambda m=memory, pick=pick: update_memory_metadata(m, importance=pick / 10),
                "delete": lambda m=memory: delete_memory(m, PERSON),
                "restore": lambda rows=deleted: rows and restore_memory(rows[0], PERSON),
                "erase": lambda m=memory: erase_memory(m),
                "prepare": lambda: update_snapshots(owner.pk),
                "restart": index_cache.cache.clear,
                "search": lambda: search_contents(owner),
            }[step]()
        if pick % 2:
            search_contents(owner)

    assert search_contents(owner) == sorted(memories.active().values_list("content", flat=True))
    cached = ACTIVE_MEMORY_INDEX.get_index(owner.pk, get_owner_version(owner.pk))
    rebuilt = ACTIVE_MEMORY_INDEX.refresh_entry(None, owner.pk, 0).index
    positions, vector = np.arange(len(rebuilt)), np.random.default_rng(0).random(384, np.float32)
    hashes = np.unique(rebuilt.base.keyword_hashes)
    for index in (cached, cached.compact()):
        assert index.get_fields(positions, UTC) == rebuilt.get_fields(positions, UTC)
        assert np.array_equal(index.compute_similarities(vector), rebuilt.compute_similarities(vector))
        assert np.array_equal(index.score_keyword_overlap(hashes), rebuilt.score_keyword_overlap(hashes))
        assert np.allclose(index.centroid, rebuilt.centroid, atol=1e-6)
        assert np.allclose(
            index.compute_similarities_at(vector, positions), rebuilt.compute_similarities(vector), atol=0.02
        )


def test_only_what_changed_is_read_again(ada, rows_read):
    for number in range(5):
        create_memory(ada, f"Hive {number} is thriving")
    search_contents(ada)
    rows_read.clear()
    create_memory(ada, "The bees swarmed")

    assert len(search_contents(ada)) == 6
    index_cache.cache.clear()  # as in another process, whose snapshot is one write behind
    assert len(search_contents(ada)) == 6
    assert [entry.content for entry in rows_read] == ["The bees swarmed"] * 2


def test_only_an_erasure_lists_every_row(ada, monkeypatch):
    memories = [create_memory(ada, f"Hive {number} is thriving") for number in range(3)]
    search_contents(ada)
    statements, run_prepared = [], index_source.run_prepared
    monkeypatch.setattr(
        index_source, "run_prepared", lambda sql, values: statements.append(sql) or run_prepared(sql, values)
    )

    create_memory(ada, "The bees swarmed")
    edit_memory(memories[0], "Hive 0 has died")
    delete_memory(memories[1], PERSON)
    assert search_contents(ada) == ["Hive 0 has died", "Hive 2 is thriving", "The bees swarmed"]
    assert ACTIVE_MEMORY_INDEX.listing_sql not in statements

    erase_memory(memories[1])
    assert search_contents(ada) == ["Hive 0 has died", "Hive 2 is thriving", "The bees swarmed"]
    index = ACTIVE_MEMORY_INDEX.get_index(ada.pk, get_owner_version(ada.pk))
    assert index.recent is None and b"Hive 1" not in index.base.dump()


def test_a_conflict_hides_its_evidence_from_a_cached_index_until_it_closes(ada):
    truth, memory = create_truth(ada, "Keeps goats"), create_memory(ada, "I keep bees")
    create_memory(ada, "Hive 1 is thriving")
    search_contents(ada)
    with lock_owner(ada.pk):
        conflict = Conflict.objects.create(owner=ada, truth=truth, existing_content=truth.content)
    for change, is_recalled in [
        (lambda: conflict.evidence.add(memory), False),
        (lambda: Conflict.objects.update(status="obsolete"), True),
        (lambda: Conflict.objects.update(status="open"), False),
        (lambda: conflict.delete(), True),
    ]:
        for _ in range(2):  # so that the memory's last write is older than the cached index
            with lock_owner(ada.pk):
                search_contents(ada)
        with lock_owner(ada.pk):
            change()
        assert ("I keep bees" in search_contents(ada)) == is_recalled


@pytest.mark.parametrize("has_directory", [True, False])
def test_evicted_index_moves_to_an_unnamed_file(ada, bob, monkeypatch, settings, tmp_path, has_directory):
    settings.IRIS_DATA_DIR = tmp_path if has_directory else tmp_path / "missing"
    monkeypatch.setattr(index_cache, "MIN_LARGE_BYTES", 0)
    monkeypatch.setattr(index_source, "cache", cache := index_cache.IndexCache(6_000))
    for number in range(3):
        for owner in (ada, bob):
            create_memory(owner, f"Hive {number} of {owner.name}")
            assert search_contents(owner) == [f"Hive {each} of {owner.name}" for each in range(number + 1)]

    assert [key[0] for key in cache.large] == [bob.pk]
    assert [key[0] for key in cache.in_files] == ([ada.pk] if has_directory else [])
    assert not list(tmp_path.iterdir())


def test_a_prepared_owner_is_searched_without_reading_rows(ada, rows_read):
    create_memory(ada, "I keep bees")
    update_snapshots(ada.pk)
    rows_read.clear()

    assert search_contents(ada) == ["I keep bees"] and not rows_read


def test_erased_text_is_in_no_snapshot(ada, monkeypatch):
    monkeypatch.setattr(index_source, "SNAPSHOT_SAVE_THRESHOLD", 1)
    secret = create_memory(ada, "I keep scorpions")
    search_contents(ada)
    assert b"scorpions" in Snapshot.objects.get().data
    erase_memory(secret)
    assert not Snapshot.objects.exists()

    create_memory(ada, "I keep bees")
    search_contents(ada)  # from the index that this process still held
    assert b"scorpions" not in Snapshot.objects.get().data


def test_an_index_from_before_an_erasure_is_not_saved(ada):
    memory = create_memory(ada, "I keep bees")
    entry = ACTIVE_MEMORY_INDEX.refresh_entry(None, ada.pk, refetch(ada).version)
    erase_memory(memory)
    index_source.save_snapshot(ACTIVE_MEMORY_INDEX.get_cache_key(ada.pk), entry)
    assert not Snapshot.objects.exists()


def test_an_erased_owner_has_nothing(ada):
    create_memory(ada, "I keep bees")
    search_contents(ada)
    erase_owner(refetch(ada))
    assert search_contents(ada) == []


@pytest.mark.django_db(transaction=True)
def test_searches_that_race_each_other_and_an_erasure_lose_no_access(ada):
    memories = [create_memory(ada, f"Beehive {number} is full of bees") for number in range(8)]
    line = threading.Barrier(5)

    def work(number):
        line.wait()
        try:
            for turn in range(10):
                if number:
                    search_memories(ada, f"bees in beehive {number}", conversation_id=f"chat {turn}")
                    flush_accesses(wait=bool(number % 2))
                elif turn < 4:
                    erase_memory(memories[turn])
        finally:
            connection.close()

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, range(5)))
    assert len(get_accessed_contents()) == 4 * 10


def test_a_row_that_changes_back_while_it_is_being_read_is_found_once(ada, monkeypatch):
    memory = create_memory(ada, "I keep bees")
    search_contents(ada)
    update_memory_metadata(memory, importance=1)
    read = index_source.IndexSource.read_rows
    with monkeypatch.context() as patch:
        patch.setattr(
            index_source.IndexSource,
            "read_rows",
            lambda *args: update_memory_metadata(memory, importance=0.5) or read(*args),
        )
        assert search_contents(ada) == ["I keep bees"]


def test_very_stale_cache_entry_reloads_the_snapshot(ada, rows_read, monkeypatch):
    monkeypatch.setattr(index_source, "SNAPSHOT_RELOAD_THRESHOLD", 2)
    search_contents(ada)
    for number in range(3):
        create_memory(ada, f"Hive {number} is thriving")
    update_snapshots(ada.pk)
    create_memory(ada, "The bees swarmed")
    rows_read.clear()

    assert len(search_contents(ada)) == 4
    assert [entry.content for entry in rows_read] == ["The bees swarmed"]
