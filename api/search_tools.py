"""The tools that only read: recall, the profile and the searches."""

from typing import Annotated

from pydantic import Field

from api.arguments import MAX_RESULTS, Categories, Conversation, DateText, Limit, QueryText, parse_period
from api.caller import Caller
from api.responses import Context, FoundMemories, FoundMessages, FoundTruths, ProfileResponse
from api.tool import Tool
from owners.models import Owner
from retrieval.filters import SearchFilter
from retrieval.memories import search_memories
from retrieval.messages import search_messages
from retrieval.profile import DEFAULT_PROFILE_TOKENS, Profile, build_profile
from retrieval.recall import recall
from retrieval.truth_history import search_truth_history
from retrieval.truths import search_truths

MAX_TOKENS = 10**9
TokenBudget = Annotated[int, Field(ge=0, le=MAX_TOKENS)]


class GetContext(Tool):
    """Recall what is known about the person that should shape your answer. Call it at the start of a
    conversation and whenever the topic changes, before you answer."""

    name = "get_context"
    read_only = True

    message: QueryText = Field(description="The person's latest message, in their words.")
    conversation_id: Conversation = None
    max_memories: int = Field(10, ge=0, le=MAX_RESULTS)
    max_tokens: TokenBudget | None = Field(
        None, description="A budget for `prompt`. Pinned truths are never cut."
    )
    categories: Categories = None

    def run(self, caller: Caller) -> Context:
        if not (owner := caller.get_owner()):
            return Context(truths=[], memories=[], messages=[], prompt="")
        result = recall(
            owner,
            self.message,
            caller.resolve_conversation_id(self.conversation_id),
            self.max_memories,
            self.max_tokens,
            version=owner.version,
            search_filter=SearchFilter(caller.resolve_categories(self.categories)),
        )
        return Context.model_validate(result)


class GetProfile(Tool):
    """Get an overview of the person: every lasting fact by category, then their most lasting memories. Use it
    when they ask what you know or remember about them."""

    name = "get_profile"
    read_only = True

    max_tokens: TokenBudget = Field(DEFAULT_PROFILE_TOKENS, description="A budget for `prompt`.")
    categories: Categories = None

    def run(self, caller: Caller) -> ProfileResponse:
        owner, search_filter = caller.get_owner(), SearchFilter(caller.resolve_categories(self.categories))
        profile = build_profile(owner, self.max_tokens, owner.version, search_filter) if owner else Profile()
        return ProfileResponse.model_validate(profile)


class SearchTool(Tool):
    read_only = True

    query: QueryText = Field(min_length=1, description="A topic, a question or a name.")
    limit: Limit = 10
    since: DateText = Field(None, description='The first day to search, as 2026-03-04 or "last March".')
    until: DateText = Field(None, description="The last day to search.")
    categories: Categories = None
    conversation_id: Conversation = None

    def build_filter(self, caller: Caller, owner: Owner) -> SearchFilter:
        period = parse_period(self.since, self.until, owner.get_zone())
        return SearchFilter(caller.resolve_categories(self.categories), period)


class SearchTruths(SearchTool):
    """Find the lasting facts about the person that bear on a topic. Use it before advice that depends on
    who they are, for what used to be true of them, and to get the id of a truth to update or delete."""

    name = "search_truths"

    limit: Limit = 5
    include_past: bool = Field(
        False, description="Also find what used to be true, with the dates when it held."
    )

    def run(self, caller: Caller) -> FoundTruths:
        if not (owner := caller.get_owner()):
            return FoundTruths(results=[])
        search = search_truth_history if self.include_past else search_truths
        results = search(
            owner,
            self.query,
            self.limit,
            conversation_id=caller.resolve_conversation_id(self.conversation_id),
            version=owner.version,
            search_filter=self.build_filter(caller, owner),
        )
        return FoundTruths(results=results)


class SearchMemories(SearchTool):
    """Search what the person has said about their life, by meaning, keyword and date. Use it when they refer
    to something from an earlier conversation, and to get the id of a memory to update or delete."""

    name = "search_memories"

    include_past: bool = Field(False, description="Also find what is superseded or has expired.")

    def run(self, caller: Caller) -> FoundMemories:
        if not (owner := caller.get_owner()):
            return FoundMemories(results=[])
        results = search_memories(
            owner,
            self.query,
            self.limit,
            self.include_past,
            caller.resolve_conversation_id(self.conversation_id),
            version=owner.version,
            search_filter=self.build_filter(caller, owner),
        )
        return FoundMemories(results=results)


class SearchMessages(SearchTool):
    """Search the person's own words in past conversations. Use it for a detail or an exact wording that
    search_memories does not have, and for what they asked or worked on before."""

    name = "search_messages"

    def run(self, caller: Caller) -> FoundMessages:
        if not (owner := caller.get_owner()):
            return FoundMessages(results=[])
        search_filter = self.build_filter(caller, owner)
        return FoundMessages(
            results=search_messages(owner, self.query, self.limit, owner.version, search_filter)
        )
