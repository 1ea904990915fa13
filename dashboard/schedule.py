"""The schedule of the periodic tasks."""

import re
from datetime import datetime, timedelta
from typing import Any

from celery.schedules import ParseException, crontab, crontab_parser
from cron_descriptor import FormatException, Options, get_description
from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils import timezone
from django.utils.dateformat import format as format_date
from django_celery_beat.models import CrontabSchedule, PeriodicTask
from timezone_field import TimeZoneFormField
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from dashboard.site import site
from dashboard.users import SuperuserOnlyAdmin
from distillation.schedule import iter_occurrences, save_schedule

CRON_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")
SEARCH_PERIOD = timedelta(days=8 * 366)  # the longest gap between two leap days
TIME_PATTERN = re.compile(r"(\d{1,2})[:.](\d{2})")


def format_schedule(schedule: CrontabSchedule) -> str:
    minute, hour, *days = (getattr(schedule, name) for name in CRON_FIELDS)
    if minute.isdigit() and hour.isdigit() and set(days) == {"*"}:
        return f"{int(hour):02}:{int(minute):02}"
    return " ".join([minute, hour, *days])


def normalize_weekdays(field: str) -> str:
    """Replace 7 with 0. Cron accepts both for Sunday, and Celery accepts only 0."""
    if "7" not in re.findall(r"(?<![/\d])\d+", field):
        return field
    return ",".join(map(str, sorted({day % 7 for day in crontab_parser(8).parse(field)})))


def format_task_time(task: PeriodicTask, timestamp: datetime) -> str:
    zone = task.crontab.timezone if task.crontab else timezone.get_current_timezone()
    return f"{format_date(timestamp.astimezone(zone), 'D j M Y, H:i')} ({zone})"


class CrontabTaskForm(forms.ModelForm):  # type: ignore[type-arg]
    when = forms.CharField(
        max_length=60,
        widget=UnfoldAdminTextInputWidget,
        help_text="A time of day, such as 03:00, or the five fields of a cron line, such as 0 */6 * * *.",
    )
    time_zone = TimeZoneFormField(widget=UnfoldAdminSelectWidget)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial |= {  # type: ignore[operator]
            "when": format_schedule(self.instance.crontab),
            "time_zone": self.instance.crontab.timezone,
        }

    def clean_when(self) -> dict[str, str]:
        expression = self.cleaned_data["when"]
        if time := TIME_PATTERN.fullmatch(expression):
            expression = f"{int(time[2])} {int(time[1])} * * *"
        try:
            fields = dict(zip(CRON_FIELDS, expression.split(), strict=True))
            fields["day_of_week"] = normalize_weekdays(fields["day_of_week"])
            schedule = crontab(**fields)
            schedule.remaining_estimate(schedule.now())  # raises for a date that never occurs
        except (ValueError, ParseException, RuntimeError):
            raise forms.ValidationError(
                "Write a time such as 03:00, or a cron line that can come round."
            ) from None
        return fields


@admin.register(PeriodicTask, site=site)
class PeriodicTaskAdmin(SuperuserOnlyAdmin):
    """Edits only the timing of the built-in tasks."""

    list_display = ("name", "description", "describe_timing", "enabled", "format_last_run", "format_next_run")
    list_select_related = ("crontab", "interval")
    actions = None

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    has_delete_permission = has_add_permission

    @admin.display(description="When")
    def describe_timing(self, task: PeriodicTask) -> str:
        if not task.crontab:
            return str(task.scheduler).capitalize()
        if TIME_PATTERN.fullmatch(description := format_schedule(task.crontab)):
            return f"Every day at {description} ({task.crontab.timezone})"
        options = Options()
        options.use_24hour_time_format = True
        try:
            description = get_description(description, options)
        except FormatException:  # Celery accepts some forms that cron_descriptor does not
            description = f"Cron line {description}"
        return f"{description} ({task.crontab.timezone})"

    @admin.display(description="Last run")
    def format_last_run(self, task: PeriodicTask) -> str:
        return format_task_time(task, task.last_run_at) if task.last_run_at else "Never"

    @admin.display(description="Next run")
    def format_next_run(self, task: PeriodicTask) -> str:
        now, next_run_at = timezone.now(), None
        if task.enabled and task.crontab:
            next_run_at = next(iter_occurrences(task.crontab, now, now + SEARCH_PERIOD), None)
        elif task.enabled and task.interval:
            next_run_at = max(now, (task.last_run_at or now) + task.interval.schedule.run_every)
        return format_task_time(task, next_run_at) if next_run_at else "Not scheduled"

    def get_fields(self, request: HttpRequest, obj: PeriodicTask) -> list[str]:
        return ["enabled", "when", "time_zone"] if obj.crontab else ["enabled"]

    def get_form(self, request: HttpRequest, obj: PeriodicTask, **kwargs: Any) -> Any:
        form = CrontabTaskForm if obj.crontab else forms.ModelForm
        return super().get_form(request, obj, form=form, help_texts={"enabled": obj.description}, **kwargs)

    def save_model(self, request: HttpRequest, obj: PeriodicTask, form: Any, change: bool) -> None:
        if obj.crontab:
            timing = form.cleaned_data["when"] | {"timezone": form.cleaned_data["time_zone"]}
            obj.crontab = CrontabSchedule.objects.get_or_create(**timing)[0]
        save_schedule(obj)
