"""Response schemas of the tools. They are minimal, because an assistant reads every field."""

import uuid
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from retrieval.memories import FoundMemory
from retrieval.messages import FoundMessage
from retrieval.topics import TopicItem
from retrieval.truth_history import TruthVersion
from retrieval.truths import FoundTruth


class ResponseModel(BaseModel):
    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)


class Mention(ResponseModel):
    id: uuid.UUID
    content: str


class StatedItem(Mention):
    type: str
    category: str
    status: str
    generation: int
    stated_at: datetime


class StoredMemory(StatedItem):
    importance: float
    expires_at: datetime | None


class StoredTruth(StatedItem):
    source: str
    pinned: bool
    protected: bool


class UpdatedTruth(StoredTruth):
    conflict_id: uuid.UUID | None = Field(None, description="Set when the person has to agree first.")
    note: str = ""


class Deleted(ResponseModel):
    retired_truths: list[Mention]
    changed_truths: list[Mention] = Field(description="Truths that went back to an earlier text.")
    retired_memories: list[Mention]
    remaining_memories: list[Mention] = Field(description="The truth's evidence, which is still recalled.")
    conflict_id: uuid.UUID | None = Field(description="Set when the person has to agree first.")
    note: str


class Context(ResponseModel):
    truths: list[FoundTruth]
    memories: list[FoundMemory]
    messages: list[FoundMessage] = Field(description="Excerpts of what the person wrote in the past.")
    prompt: str = Field(description="The same, as a block of text for the system prompt.")


class FoundTruths(ResponseModel):
    results: Sequence[TruthVersion] | Sequence[FoundTruth]


class FoundMemories(ResponseModel):
    results: list[FoundMemory]


class FoundMessages(ResponseModel):
    results: list[FoundMessage]


class ProfileResponse(ResponseModel):
    truths: dict[str, list[FoundTruth]] = Field(description="By category.")
    memories: list[FoundMemory]
    omitted_truth_count: int = Field(description="Truths that did not fit in `max_tokens`.")
    prompt: str = Field(description="The same, as a block of text.")


class OpenConflict(ResponseModel):
    id: uuid.UUID
    truth_id: uuid.UUID
    existing_content: str
    proposed_content: str = Field(description="Empty when the proposal is that the truth no longer holds.")
    explanation: str
    stated_at: datetime
    review_url: str


class OpenConflicts(ResponseModel):
    results: list[OpenConflict]
    total_count: int


class ConflictResolution(OpenConflict):
    status: str = Field(description='Still "open" when the person has to settle it at `review_url`.')
    note: str


class ForgottenTopic(ResponseModel):
    truths: list[TopicItem] = []
    memories: list[TopicItem] = []
    messages: list[TopicItem] = []
    omitted_count: int = Field(0, description="Further matches. List again after deleting these.")
    deleted_ids: list[uuid.UUID] = []
    conflicts: list[OpenConflict] = []
    note: str
