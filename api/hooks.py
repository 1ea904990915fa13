"""Claude Code's HTTP hooks: capture and recall with no tool calls."""

import re
from typing import Any

from django.utils import timezone
from ninja import Query, Router
from pydantic import BaseModel, Field

from api.arguments import Arguments, ConversationId
from api.auth import Request
from api.caller import Caller
from memories.conversations import ChatMessage, store_messages, truncate_middle
from memories.prompt_block import CLOSING_TAG
from memories.replies import pop_reply, store_reply
from retrieval.filters import SearchFilter
from retrieval.recall import recall

MAX_CONTEXT_LENGTH = 10_000  # Claude Code's limit on additionalContext, in UTF-16 code units
# Claude Code also submits prompts that nobody typed, and no field marks them: task notifications and other
# agents' messages, each in a hyphenated tag, and its own continuations.
GENERATED_PROMPT_PATTERN = re.compile(
    r"<\\?[a-z]+-[a-z-]+[\s>]"
    r"|Another Claude session sent a message"
    r"|Stop hook feedback:"
    r"|This session is being continued from a previous conversation"
)
SLASH_COMMAND_PATTERN = re.compile(r"/[\w:-]+(?:\s|$)")
IDE_BLOCK_PATTERN = re.compile(r"<(ide_\w{1,30})>.*?(?:</\1>|\Z)", re.DOTALL)

router = Router(tags=["hooks"])


class HookEvent(BaseModel):
    """The fields that are read. Claude Code sends others, and adds more over time."""

    session_id: ConversationId = Field(min_length=1)
    hook_event_name: str
    prompt: str = Field("", description="With UserPromptSubmit.")
    last_assistant_message: str | None = Field(None, description="With Stop.")
    agent_id: str | None = Field(None, description="Set inside a subagent, whose events are ignored.")


class HookOptions(Arguments):
    max_tokens: int = Field(500, ge=0, description="The budget for each prompt's recall.")


@router.post("/hooks/claude-code", response=dict[str, Any])
def handle_claude_code_hook(request: Request, body: HookEvent, query: Query[HookOptions]) -> dict[str, Any]:
    """UserPromptSubmit stores the prompt and returns the recall. Stop stores the assistant's reply as context
    for the next prompt. Other events are ignored."""
    caller, context = request.auth, ""
    if body.agent_id:
        return {}
    if body.hook_event_name == "Stop" and (owner := caller.get_owner()):
        reply = ChatMessage(role="assistant", content=body.last_assistant_message)
        store_reply(owner, body.session_id, reply.get_text())
    if body.hook_event_name == "UserPromptSubmit":
        context = handle_prompt(caller, body.session_id, body.prompt, query.max_tokens)
    output = {"hookEventName": body.hook_event_name, "additionalContext": context}
    return {"hookSpecificOutput": output} if context else {}


def handle_prompt(caller: Caller, session_id: str, prompt: str, max_tokens: int) -> str:
    """Store what the person typed, and return the recall for it."""
    text = ChatMessage(role="user", content=IDE_BLOCK_PATTERN.sub("", prompt)).get_text()
    if not text or GENERATED_PROMPT_PATTERN.match(text):
        return ""
    owner = caller.get_or_create_owner()
    try:
        # Past prompts are mostly commands for other tasks ("commit and push"), which an agent must not get.
        result = recall(
            owner,
            truncate_middle(text),
            session_id,
            max_tokens=max_tokens,
            version=owner.version,
            search_filter=SearchFilter(caller.categories),
            include_excerpts=False,
        )
        return truncate_block(result.prompt)
    finally:  # Claude Code does not retry, so a failed recall must not lose the prompt
        reply = ChatMessage(role="assistant", content=pop_reply(owner, session_id))
        if not SLASH_COMMAND_PATTERN.match(text):
            message = ChatMessage(role="user", content=text, created_at=timezone.now())
            store_messages(owner, session_id, [reply, message], embed=False)  # the prompt waits for this


def truncate_block(block: str) -> str:
    """Drop lines from the end of a prompt block until it fits MAX_CONTEXT_LENGTH, keeping its closing tag."""
    encoded = block.encode("utf-16-le")
    if len(encoded) <= 2 * MAX_CONTEXT_LENGTH:
        return block
    head = encoded[: 2 * (MAX_CONTEXT_LENGTH - len(CLOSING_TAG))].decode("utf-16-le", "ignore")
    return head[: head.rindex("\n") + 1] + CLOSING_TAG
