"""Loading the configured judge, and enforcing the daily token limit."""

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from distillation.models import Spending
from inference.judge import Judge, JudgeUnavailable


def load_judge() -> Judge:
    """Import lazily, so that a process that needs no judge loads no model or SDK."""
    if settings.IRIS_JUDGE == "claude":
        from inference.llm.anthropic_transport import AnthropicTransport
        from inference.llm.judge import LLMJudge

        return LLMJudge(
            AnthropicTransport(
                settings.ANTHROPIC_API_KEY,
                settings.IRIS_CLAUDE_MODEL,
                settings.ANTHROPIC_BASE_URL,
                settings.ANTHROPIC_WORKSPACE_ID,
            )
        )
    if settings.IRIS_JUDGE == "openai":
        from inference.llm.judge import LLMJudge
        from inference.llm.openai_transport import OpenAITransport

        return LLMJudge(
            OpenAITransport(
                settings.IRIS_OPENAI_BASE_URL,
                settings.IRIS_OPENAI_MODEL,
                settings.IRIS_OPENAI_CONTEXT_TOKENS,
                settings.IRIS_OPENAI_API_KEY,
            )
        )

    from inference.local.judge import LocalJudge

    return LocalJudge()


def get_judge_label() -> str:
    """Return the model name of an LLM judge, or "local"."""
    model_names = {"claude": settings.IRIS_CLAUDE_MODEL, "openai": settings.IRIS_OPENAI_MODEL}
    return model_names.get(settings.IRIS_JUDGE, settings.IRIS_JUDGE)


def get_tokens_used_today() -> int:
    return sum(Spending.objects.filter(day=timezone.localdate()).values_list("tokens", flat=True))


def check_budget() -> None:
    if settings.IRIS_JUDGE != "local" and get_tokens_used_today() >= settings.IRIS_DAILY_TOKEN_LIMIT:
        raise JudgeUnavailable(
            f"Today's {settings.IRIS_DAILY_TOKEN_LIMIT:,} tokens (IRIS_DAILY_TOKEN_LIMIT) are spent. "
            "The work waits for tomorrow."
        )


def record_token_usage(tokens: int) -> None:
    if tokens:
        today, _ = Spending.objects.get_or_create(day=timezone.localdate())
        Spending.objects.filter(pk=today.pk).update(tokens=F("tokens") + tokens)
