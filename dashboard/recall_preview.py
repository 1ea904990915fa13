"""What `/context` would return for a message, with no access counted."""

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse

from dashboard.forms import MultilineField, OwnerScopedForm
from dashboard.scope import get_scope
from dashboard.view_helpers import get_post_data, render_page, report_errors_on_form, require_permissions
from retrieval.recall import find_near_misses, recall


class MessageForm(OwnerScopedForm):
    message = MultilineField()
    max_tokens = forms.IntegerField(label="Most tokens for the prompt", required=False, min_value=0)


def preview_recall(request: HttpRequest) -> HttpResponse:
    """Uses POST, to keep the message out of URLs and thus out of browser history and proxy logs."""
    require_permissions(request, "truths.view_truth", "memories.view_memory")
    form = MessageForm(get_scope(request), get_post_data(request))
    recalled = near_misses = None
    if form.is_valid():
        owner, text = form.cleaned_data["owner"], form.cleaned_data["message"]
        with report_errors_on_form(form):
            recalled = recall(owner, text, max_tokens=form.cleaned_data["max_tokens"], count_access=False)
            near_misses = find_near_misses(owner, text, recalled)
    return render_page(
        request,
        "try",
        "Try a message",
        form=form,
        recalled=recalled,
        near_misses=near_misses,
        min_relevance=settings.IRIS_MIN_RELEVANCE,
        max_truths=settings.IRIS_MAX_DYNAMIC_TRUTHS,
    )
