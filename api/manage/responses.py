"""Response schemas of the manage routes."""

import uuid
from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from api.responses import Mention, ResponseModel, StoredMemory, StoredTruth

Item = TypeVar("Item")
Related = Annotated[list[Item], BeforeValidator(lambda manager: list(manager.all()))]


class AuditFields(ResponseModel):
    created_at: datetime
    edited_at: datetime | None
    deleted_at: datetime | None
    access_count: int
    last_accessed_at: datetime | None


class ListedMemory(AuditFields, StoredMemory):
    merged_into_id: uuid.UUID | None


class ListedTruth(AuditFields, StoredTruth):
    score: int | None = Field(description="Its score at promotion.")
    stale: bool
    disputed: bool


class Statement(ResponseModel):
    conversation_id: str | None
    message: str
    quote: str
    stated_at: datetime


class Evidence(StoredMemory):
    statements: Related[Statement]


class Revision(ResponseModel):
    id: uuid.UUID
    cause: str
    before: str
    after: str
    explanation: str
    role: str
    actor: str
    evidence: Related[Mention]
    created_at: datetime
    undone_at: datetime | None
    undoable: bool


class Change(ResponseModel):
    id: uuid.UUID
    kind: str
    cause_id: uuid.UUID | None
    created_at: datetime
    undone_at: datetime | None


class ListedConflict(ResponseModel):
    id: uuid.UUID
    truth_id: uuid.UUID
    existing_content: str
    proposed_content: str = Field(description="Empty when the proposal is to retire the truth.")
    explanation: str
    strength: float
    status: str
    reason: str = Field(description="Why it was not resolved automatically.")
    evidence: Related[Evidence]
    rival_id: uuid.UUID | None = Field(description="The newer truth, if the conflict is between two truths.")
    stated_at: datetime
    created_at: datetime
    resolved_at: datetime | None
    resolved_by: str


class WholeTruth(ListedTruth):
    score_parts: dict[str, int]
    evidence: Related[Evidence]
    revisions: Related[Revision]
    conflicts: Related[ListedConflict]


class WholeMemory(ListedMemory):
    statements: Related[Statement]
    truths: Related[Mention] = Field(description="The truths that it is evidence for.")
    changes: Related[Change]
    verdict: str
    verdict_reason: str
