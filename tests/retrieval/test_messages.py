import pytest

from curation.deletion import delete_memory, delete_truth, restore_memory
from curation.erasure import erase_conversation, erase_memory
from curation.memories import edit_memory
from memories.index_segment import Segment
from memories.models import Memory, Message, Snapshot
from retrieval.messages import select_window
from retrieval.prompt import estimate_tokens
from retrieval.recall import recall
from tests.factories import PERSON, create_memory, create_truth, find_tables_containing, run_distillation
from tests.message_helpers import (
    get_message_texts,
    recall_excerpts,
    script_analysis,
    search_excerpts,
    send_messages,
)
from truths.models import Truth

TAP = "The kitchen tap takes a 35 mm ceramic cartridge"
TARTU = "I live in Tartu"


def test_an_unread_message_is_searchable_and_becomes_an_excerpt_once_read(ada, bob, judge):
    send_messages(ada, "c1", TAP, "Write a limerick about owls")
    assert search_excerpts(ada, "faucet repair")[0] == TAP
    assert recall_excerpts(ada, "Which cartridge fits my tap?") == []

    run_distillation()

    assert recall_excerpts(ada, "Which cartridge fits my tap?")[0] == TAP
    assert search_excerpts(ada, "faucet repair").count(TAP) == 1
    assert search_excerpts(bob, "tap") == recall_excerpts(bob, "tap") == []


def test_a_message_with_no_embedding_is_found_by_keyword_and_embedded_when_read(ada, judge):
    send_messages(ada, "c1", "Write a limerick about owls", TAP)
    Message.objects.update(embedding=None, embedded_with="")
    assert search_excerpts(ada, "cartridge")[0] == TAP
    run_distillation()
    assert not Message.objects.filter(embedding=None).exists()


def test_excluded_text_is_never_returned(ada, judge):
    letter = "I am a retired lighthouse keeper in Orkney."
    script_analysis(judge, f"Proofread this lighthouse letter: {letter}", excluded=[letter])
    script_analysis(judge, letter, excluded=[letter])
    send_messages(ada, "c1", f"Proofread this lighthouse letter: {letter}", letter)
    run_distillation()

    assert search_excerpts(ada, "lighthouse keeper") == ["Proofread this lighthouse letter:"]
    assert "Orkney" not in recall(ada, "lighthouse keeper in Orkney").prompt


def test_an_excerpt_repeats_no_memory_in_the_prompt(ada, judge):
    text = f"{TARTU}. Which Tartu bakeries sell rye sourdough on Sundays?"
    script_analysis(judge, text, TARTU)
    send_messages(ada, "c1", text)
    run_distillation()

    assert recall(ada, "Tartu bakeries").prompt.count(TARTU) == 1
    assert recall_excerpts(ada, "Tartu bakeries") == ["Which Tartu bakeries sell rye sourdough on Sundays?"]
    assert recall_excerpts(ada, "Tartu bakeries", max_memories=0) == [text]


def test_the_source_of_a_superseded_memory_is_withheld_after_a_merge(ada, judge):
    texts = [TARTU, "My home is Tartu"]
    judge.set_equivalent(*texts)
    for days_ago, text in enumerate(texts, 20):
        script_analysis(judge, text, text)
        judge.set_comparison(text, "We moved to Ghent", "supersedes", "Lives in Ghent")
        send_messages(ada, f"c{days_ago}", text, days_ago=days_ago)
    assert run_distillation()["merged"]
    assert sorted(search_excerpts(ada, "Tartu")) == texts

    create_memory(ada, "We moved to Ghent")
    run_distillation()

    assert search_excerpts(ada, "Tartu") == recall_excerpts(ada, "Tartu") == []


def test_the_source_of_a_deleted_memory_is_withheld_until_it_is_restored(ada, judge):
    script_analysis(judge, text := f"{TARTU}, near the river. {TAP}.", TARTU)
    send_messages(ada, "c1", text)
    run_distillation()

    delete_memory(Memory.objects.get(), PERSON)
    assert search_excerpts(ada, "Tartu") == []
    assert search_excerpts(ada, "tap") == [f"{TAP}."]

    restore_memory(Memory.objects.get(), PERSON)
    assert search_excerpts(ada, "Tartu") == [text]


def test_the_source_of_an_edited_memory_is_withheld(ada, judge):
    script_analysis(judge, TARTU, TARTU)
    send_messages(ada, "c1", TARTU)
    run_distillation()
    edit_memory(Memory.objects.get(), "I live in Tallinn")
    assert search_excerpts(ada, "Tartu") == []


def test_the_source_of_a_deleted_truth_is_withheld(ada, judge):
    script_analysis(judge, TARTU, TARTU)
    judge.set_lasting(TARTU, "Lives in Tartu")
    for conversation in "abc":
        send_messages(ada, conversation, TARTU)
    run_distillation()
    delete_truth(Truth.objects.get(), PERSON)
    assert search_excerpts(ada, "Tartu") == []


def test_erasing_a_memory_removes_its_passage_and_the_assistants_echo(ada, judge):
    text = f"im a plasterer and i have epilepsy, since 2019. {TAP}."
    script_analysis(judge, text, "im a plasterer", "i have epilepsy")
    send_messages(ada, "c1", text)
    send_messages(ada, "c1", "Thanks a lot", reply="Sorry to hear about the epilepsy.")
    run_distillation()

    erase_memory(Memory.objects.get(content="i have epilepsy"))

    assert get_message_texts() == [f"im a plasterer … {TAP}.", "Thanks a lot"]
    assert not find_tables_containing("epilepsy") and not Snapshot.objects.exists()
    assert search_excerpts(ada, "plasterer")[0] == f"im a plasterer … {TAP}."


def test_erasing_a_conversation_with_no_memories_clears_the_snapshots(ada, judge):
    send_messages(ada, "c1", TAP)
    run_distillation()
    erase_conversation(ada, "c1")
    assert not Snapshot.objects.exists() and search_excerpts(ada, "tap") == []


@pytest.mark.parametrize("max_tokens", [0, 100, 200, 400, None])
def test_each_kind_gets_a_share_of_the_budget(ada, judge, max_tokens):
    create_truth(ada, "Keeps bees")
    for number in range(12):
        create_memory(ada, f"The bees in hive {number} made plenty of honey")
        send_messages(
            ada, f"c{number}", f"How do I stop the bees of colony {number} swarming?", days_ago=number
        )
    run_distillation()

    recalled = recall(ada, "my bees are swarming", max_tokens=max_tokens)

    assert sum(map(estimate_tokens, recalled.prompt.splitlines())) <= (
        900 if max_tokens is None else max_tokens
    )
    if max_tokens not in (0, 100):
        assert recalled.truths and recalled.memories and recalled.messages
    assert all(f'"{message.content}"' in recalled.prompt for message in recalled.messages)


def test_a_recall_after_a_write_reads_only_the_changed_messages(ada, judge, monkeypatch):
    send_messages(ada, "c1", TAP, "Write a limerick about owls")
    run_distillation()
    recall(ada, "tap")
    contents, from_entries = [], Segment.from_entries
    monkeypatch.setattr(
        Segment,
        "from_entries",
        lambda entries, *rest: (
            contents.extend(entry.content for entry in entries) or from_entries(entries, *rest)
        ),
    )
    send_messages(ada, "c2", "The boiler is a Vaillant")
    recall(ada, "boiler")
    assert contents == []
    run_distillation()
    assert recall_excerpts(ada, "boiler")[0] == "The boiler is a Vaillant"
    assert set(contents) == {"The boiler is a Vaillant"}


@pytest.mark.parametrize("filler", ["Nothing happened. ", "and so on "])
def test_a_long_message_is_cut_around_the_match(filler):
    excerpt = select_window(f"{filler * 200}The zebra escaped. {filler * 200}", {"zebra"}, 600)
    assert "zebra escaped" in excerpt and len(excerpt) <= 604


def test_a_lasting_memory_reaches_a_situation_that_it_shares_no_word_with(ada):
    for city in ("Porto", "Ghent", "Tartu", "Leeds", "Cork"):
        create_memory(ada, f"we had dinner out in {city}", type="event")
    create_memory(ada, "im allergic to shellfish")
    assert "shellfish" in recall(ada, "Find me somewhere for dinner", max_memories=3).prompt
