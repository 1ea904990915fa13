"""Invariants of corrections and erasure under any sequence of operations."""

import os
from contextlib import suppress
from functools import partial

from django.db import connection, transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation import deletion, erasure, undo
from curation.memories import edit_memory
from curation.truths import add_truth, edit_truth, update_truth_metadata
from memories.conversations import ChatMessage, store_messages
from memories.models import Change, Memory, Message
from owners.changes import ASSISTANT, Role, find_owner
from owners.errors import InvalidRequestError
from retrieval.recall import recall
from tests.factories import PERSON, create_memory, create_truth, find_tables_containing, run_distillation
from tests.import_helpers import export_content, import_content
from truths.models import Revision, Truth

EXAMPLE_COUNT = int(os.environ.get("STATE_MACHINE_EXAMPLES", "8"))
CITIES = ["Tartu", "Ghent", "Porto"]
# Only the rules that remove their own statement use this city, so no other row can mention it.
PROBE_CITY = "Zadar"
TRUTH_TEMPLATES = ["Lives in {}", "Lives in old {}"]
MEMORY_TEMPLATES = ["I live in {}", "Home is {}", "I live in old {}", "I moved to {}", "Maybe {} is home"]

TRUTH_TEXTS = st.builds(str.format, st.sampled_from(TRUTH_TEMPLATES), st.sampled_from(CITIES))
MEMORY_TEXTS = st.builds(str.format, st.sampled_from(MEMORY_TEMPLATES), st.sampled_from(CITIES))
CONVERSATIONS = st.sampled_from("abc")
ACTORS = st.sampled_from([PERSON, ASSISTANT])
INDEXES = st.integers(0, 9)


def script_judge(judge):
    cities = {
        template.format(city): city
        for city in (*CITIES, PROBE_CITY)
        for template in (*TRUTH_TEMPLATES, *MEMORY_TEMPLATES)
    }
    for new, city in cities.items():
        proposal = TRUTH_TEMPLATES["old" in new].format(city)
        judge.set_lasting(new, proposal)
        judge.add_extraction(new, new)
        for existing, existing_city in cities.items():
            if city != existing_city:
                relation = "supersedes" if "moved" in new else "contradicts"
                judge.set_comparison(existing, new, relation, proposal, sure="Maybe" not in new)
            elif "old" in new and "old" not in existing:
                judge.set_comparison(existing, new, "refines", proposal)
            else:
                is_same = ("old" in new) == ("old" in existing) and "moved" not in existing + new
                judge.set_comparison(existing, new, "confirms", same=is_same)


def apply_to_row(rows, index, operation):
    """Apply `operation` to one of `rows`, if there is any. A refusal is a valid outcome."""
    if rows := list(rows.order_by("id")):
        with suppress(InvalidRequestError):
            operation(rows[index % len(rows)])


class CorrectionMachine(RuleBasedStateMachine):
    def __init__(self, owner_name):
        super().__init__()
        self.owner = find_owner(owner_name)
        self.savepoint = transaction.savepoint()
        self.pinned_ids = set()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def get_prompt_lines(self):
        return sorted(
            recall(self.owner, "Where do I live?", max_memories=50, count_access=False).prompt.split("\n")
        )

    def send_message(self, conversation, text):
        store_messages(self.owner, conversation, [ChatMessage(role="user", content=text)])

    def release_removed_pins(self):
        """Call it after an operation by which the person may remove a whole truth."""
        self.pinned_ids &= set(Truth.objects.active().values_list("pk", flat=True))

    @initialize(pinned=st.booleans())
    def create_first_truth(self, pinned):
        create_truth(self.owner, "Lives in Tartu", evidence="I live in Tartu", pinned=pinned)

    @rule(text=MEMORY_TEXTS, days_ago=st.none() | st.integers(1, 30), conversation=CONVERSATIONS)
    def store_memory_and_distill(self, text, days_ago, conversation):
        create_memory(self.owner, text, days_ago, conversation)
        self.distill()

    @rule(text=MEMORY_TEXTS, conversation=CONVERSATIONS)
    def send_text(self, text, conversation):
        self.send_message(conversation, text)

    @rule(text=TRUTH_TEXTS, by=ACTORS)
    def store_truth(self, text, by):
        add_truth(self.owner, text, by)

    @rule()
    def distill(self):
        assert run_distillation()["failed"] == 0

    @rule(index=INDEXES, text=TRUTH_TEXTS, by=ACTORS)
    def edit_truth(self, index, text, by):
        apply_to_row(Truth.objects.active(), index, lambda truth: edit_truth(truth, text, by))

    @rule(index=INDEXES, text=MEMORY_TEXTS, by=ACTORS)
    def edit_memory(self, index, text, by):
        apply_to_row(Memory.objects.active(), index, lambda memory: edit_memory(memory, text, by))

    @rule(index=INDEXES, by=ACTORS, with_memories=st.booleans())
    def delete_truth(self, index, by, with_memories):
        apply_to_row(Truth.objects, index, lambda truth: deletion.delete_truth(truth, by, with_memories))
        if by.role == Role.PERSON:
            self.release_removed_pins()

    @rule(index=INDEXES, by=ACTORS)
    def delete_memory(self, index, by):
        apply_to_row(Memory.objects, index, partial(deletion.delete_memory, by=by))

    @rule(index=INDEXES)
    def restore_truth(self, index):
        apply_to_row(
            Truth.objects.filter(status="retired"), index, partial(deletion.restore_truth, by=PERSON)
        )

    @rule(index=INDEXES)
    def restore_memory(self, index):
        apply_to_row(
            Memory.objects.exclude(status="active"), index, partial(deletion.restore_memory, by=PERSON)
        )

    @rule(index=INDEXES)
    def undo_revision(self, index):
        apply_to_row(Revision.objects.in_effect(), index, partial(undo.undo_revision, by=PERSON))
        self.release_removed_pins()

    @rule(index=INDEXES)
    def undo_change(self, index):
        apply_to_row(Change.objects, index, undo.undo_change)

    @rule(index=INDEXES, pinned=st.booleans())
    def set_pin(self, index, pinned):
        apply_to_row(Truth.objects.active(), index, partial(update_truth_metadata, pinned=pinned))
        self.pinned_ids = set()

    @rule(index=INDEXES, action=st.sampled_from(Action), text=TRUTH_TEXTS)
    def resolve_conflict(self, index, action, text):
        def resolve(conflict):
            apply_resolution(conflict, action, PERSON, text if action == Action.MERGE else None)
            if action == Action.REJECT or not conflict.proposed_content:
                self.release_removed_pins()

        apply_to_row(Conflict.objects.open(), index, resolve)

    @rule(conversation=CONVERSATIONS | st.just("origin"))
    def forget_conversation(self, conversation):
        with suppress(erasure.UnknownConversationError):
            erasure.erase_conversation(self.owner, conversation)
        assert not Message.objects.filter(conversation=conversation).exists()
        self.release_removed_pins()

    @rule(index=INDEXES)
    def erase_memory(self, index):
        def erase(memory):
            erasure.erase_memory(memory)
            if not Memory.objects.filter(content__contains=memory.content).exists():  # stated again since
                assert find_tables_containing(memory.content) == []

        apply_to_row(Memory.objects.filter(deleted_at=None), index, erase)

    @rule(index=INDEXES, with_memories=st.booleans())
    def erase_truth(self, index, with_memories):
        apply_to_row(Truth.objects, index, partial(erasure.erase_truth, with_memories=with_memories))
        self.release_removed_pins()

    @rule(template=st.sampled_from(MEMORY_TEMPLATES), removal=st.sampled_from(["delete", "erase", "forget"]))
    def check_removal_restores_the_prompt(self, template, removal):
        self.distill()
        expected, text = self.get_prompt_lines(), template.format(PROBE_CITY)
        savepoint = transaction.savepoint()
        self.send_message("probe", text)
        self.distill()
        memory = Memory.objects.get(content=text)
        if removal == "delete":
            deletion.delete_memory(memory, ASSISTANT)
        elif removal == "erase":
            erasure.erase_memory(memory)
        else:
            erasure.erase_conversation(self.owner, "probe")
        assert removal == "delete" or find_tables_containing(PROBE_CITY) == []
        self.distill()
        assert self.get_prompt_lines() == expected
        self.roll_back_probe(savepoint)

    def roll_back_probe(self, savepoint):
        """Keep the owner's version, because cached indexes are valid for a version."""
        version = find_owner(self.owner.name).version
        transaction.savepoint_rollback(savepoint)
        type(self.owner).objects.update(version=version + 1)

    @rule()
    def check_export_round_trip(self):
        content = export_content(self.owner)
        erasure.erase_owner(self.owner)
        import_content(content, None)
        self.owner = find_owner(self.owner.name)
        assert export_content(self.owner) == content

    @invariant()
    def check_unprotected_truths_have_evidence(self):
        """A tool's edit does not protect a truth, and is itself the statement of the new text."""
        for truth in Truth.objects.active():
            is_edited = truth.revisions.in_effect().filter(cause="edited", after=truth.content).exists()
            assert truth.protected or is_edited or truth.evidence.active().exists()

    @invariant()
    def check_active_truths_are_distinct(self):
        digests = list(Truth.objects.active().values_list("digest", flat=True))
        assert len(digests) == len(set(digests))

    @invariant()
    def check_pins_persist(self):
        """A truth that was merged into another passes its pin on."""
        pinned_ids = set(Truth.objects.active().filter(pinned=True).values_list("pk", flat=True))
        for pk in self.pinned_ids - pinned_ids:
            retirement = Truth.objects.get(pk=pk).revisions.last()
            assert (retirement.cause, retirement.rival_id in pinned_ids) == ("duplicate", True)
        self.pinned_ids = pinned_ids

    @invariant()
    def check_constraints(self):
        connection.check_constraints()


def test_invariants_hold_for_any_sequence_of_operations(ada, judge):
    script_judge(judge)
    run_state_machine_as_test(
        lambda: CorrectionMachine(ada.name),
        settings=settings(max_examples=EXAMPLE_COUNT, stateful_step_count=20, phases=[Phase.generate]),
    )
