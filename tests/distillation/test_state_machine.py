"""Whatever people, tools and runs do, in whatever order, the promises hold."""

from contextlib import suppress

import pytest
from django.db import connection, transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation import deletion, erasure, undo
from curation.memories import edit_memory
from curation.truths import add_truth, edit_truth, update_truth_metadata
from memories.models import Change, Memory
from owners.changes import ASSISTANT
from owners.errors import InvalidRequestError
from tests.factories import PERSON, create_memory, dump_tables, run_distillation
from truths.models import Revision, Truth

CITIES = ["Tartu", "Ghent", "Porto"]
TRUTHS = {f"Lives in {part}{city}": (city, part) for city in CITIES for part in ("", "old ")}
STATEMENTS = {
    words.format(city): (city, "old " if "old" in words else "")
    for city in CITIES
    for words in ("I live in {}", "Home is {}", "I live in old {}", "I moved to {}", "Maybe {} is home")
}
ACTORS = st.sampled_from([PERSON, ASSISTANT])
WHICH = st.integers(0, 9)


def configure_judge(judge):
    for new, (city, part) in (TRUTHS | STATEMENTS).items():
        proposal, sure = f"Lives in {part}{city}", "Maybe" not in new
        judge.set_lasting(new, proposal)
        for existing, (existing_city, existing_part) in (TRUTHS | STATEMENTS).items():
            if city != existing_city:
                judge.set_comparison(
                    existing, new, "supersedes" if "moved" in new else "contradicts", proposal, sure=sure
                )
            elif part and not existing_part:
                judge.set_comparison(existing, new, "refines", proposal)
            else:
                judge.set_comparison(
                    existing, new, "confirms", same=part == existing_part and "moved" not in existing + new
                )


def call_ignoring_errors(rows, which, change):
    if rows := list(rows.order_by("id")):
        with suppress(InvalidRequestError):
            change(rows[which % len(rows)])


class Store(RuleBasedStateMachine):
    def __init__(self, owner, judge):
        super().__init__()
        self.owner, self.judge = owner, judge
        self.start = transaction.savepoint()

    def teardown(self):
        transaction.savepoint_rollback(self.start)

    @rule(
        text=st.sampled_from(list(STATEMENTS)),
        days_ago=st.none() | st.integers(1, 30),
        conversations=st.sets(st.sampled_from("abcd"), min_size=1),
        weigh=st.booleans(),
    )
    def store(self, text, days_ago, conversations, weigh):
        for conversation in sorted(conversations):
            create_memory(self.owner, text, days_ago, conversation)
        if weigh:
            self.weigh()

    @rule(text=st.sampled_from(list(TRUTHS)), by=ACTORS)
    def add(self, text, by):
        add_truth(self.owner, text, by)

    @rule()
    def weigh(self):
        protected = {truth.pk: truth.content for truth in Truth.objects.active() if truth.protected}
        assert run_distillation()["failed"] == 0
        assert dict(Truth.objects.active().filter(pk__in=protected).values_list("pk", "content")) == protected
        assert not Memory.objects.pending() and not Truth.objects.pending()

        before, call_count = self.get_contents(), len(self.judge.calls)
        run_distillation("--owner", self.owner.name)
        assert (self.get_contents(), len(self.judge.calls)) == (before, call_count)

    def get_contents(self):
        apps = ("public.memories", "public.truths", "public.conflicts")
        return {table: rows for table, rows in dump_tables().items() if table.startswith(apps)}

    @rule(which=WHICH, pinned=st.booleans())
    def pin(self, which, pinned):
        call_ignoring_errors(Truth.objects, which, lambda truth: update_truth_metadata(truth, pinned=pinned))

    @rule(which=WHICH, text=st.sampled_from(list(TRUTHS)), by=ACTORS)
    def edit_a_truth(self, which, text, by):
        call_ignoring_errors(Truth.objects, which, lambda truth: edit_truth(truth, text, by))

    @rule(which=WHICH, text=st.sampled_from(list(STATEMENTS)))
    def edit_a_memory(self, which, text):
        call_ignoring_errors(Memory.objects, which, lambda memory: edit_memory(memory, text))

    @rule(which=WHICH, action=st.sampled_from(Action), text=st.sampled_from(list(TRUTHS)))
    def review_conflict(self, which, action, text):
        content = text if action == Action.MERGE else None
        call_ignoring_errors(
            Conflict.objects.open(),
            which,
            lambda conflict: apply_resolution(conflict, action, PERSON, content),
        )

    @rule(which=WHICH)
    def undo_a_revision(self, which):
        call_ignoring_errors(Revision.objects, which, lambda revision: undo.undo_revision(revision, PERSON))

    @rule(which=WHICH)
    def undo_a_change(self, which):
        call_ignoring_errors(Change.objects, which, undo.undo_change)

    @rule(which=WHICH, by=ACTORS, with_memories=st.booleans())
    def delete_a_truth(self, which, by, with_memories):
        call_ignoring_errors(
            Truth.objects, which, lambda truth: deletion.delete_truth(truth, by, with_memories)
        )

    @rule(which=WHICH, change=st.sampled_from([deletion.delete_memory, deletion.restore_memory]))
    def delete_or_restore_a_memory(self, which, change):
        call_ignoring_errors(Memory.objects, which, lambda memory: change(memory, PERSON))

    @rule(which=WHICH)
    def restore_a_truth(self, which):
        call_ignoring_errors(Truth.objects, which, lambda truth: deletion.restore_truth(truth, PERSON))

    @rule(which=WHICH, kind=st.sampled_from(["memory", "truth", "conversation"]))
    def erase(self, which, kind):
        if kind == "conversation":
            with suppress(InvalidRequestError):
                erasure.erase_conversation(self.owner, "abcd"[which % 4])
        elif kind == "memory":
            call_ignoring_errors(Memory.objects, which, erasure.erase_memory)
        else:
            call_ignoring_errors(
                Truth.objects, which, lambda truth: erasure.erase_truth(truth, with_memories=which > 4)
            )

    @invariant()
    def open_conflicts_are_about_what_is_in_force(self):
        for conflict in Conflict.objects.open():
            assert (conflict.truth.status, conflict.truth.content) == ("active", conflict.existing_content)

    @invariant()
    def check_links(self):
        connection.check_constraints()


@pytest.mark.django_db
def test_a_protected_truth_never_changes_by_itself_and_a_second_run_is_idle(ada, judge):
    configure_judge(judge)
    run_state_machine_as_test(
        lambda: Store(ada, judge), settings=settings(max_examples=12, stateful_step_count=25)
    )
