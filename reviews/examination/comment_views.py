"""The pages of a filing's movements, of one movement's comments, and of a report's thresholds."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from msgspec import structs

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on, set_currency, text_field
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.examination import comment_actions, comments
from reviews.examination.comment_api import NewMovementCommentSerializer
from reviews.examination.comments import LineMovement, Shown
from reviews.filings import queries, thresholds
from reviews.filings.definitions import Threshold
from reviews.filings.models import Report
from reviews.filings.serializers import ThresholdSerializer
from tieout_engine import money
from tieout_engine.text import shortened


class CommentForm(SerializerForm):
    serializer = NewMovementCommentSerializer
    edits = False
    shown_digest = forms.CharField(widget=forms.HiddenInput, required=False)


class ThresholdForm(SerializerForm):
    serializer = ThresholdSerializer
    schedule = forms.ChoiceField(required=False)
    reason = text_field(required=False, help_text="Loosening or removing a threshold needs a second person.")

    def __init__(self, report: Report, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        codes = [each.code for each in report.form.schedules if each.code]
        self.fields["schedule"] = forms.ChoiceField(choices={"": "All"} | {c: c for c in codes}, required=False)
        set_currency(self, report.currency, "amount")
        self.fields["line"].help_text = "Its code. Leave it empty for a schedule or for the whole report."
        if not report.has_signed_filing:
            del self.fields["reason"]

    def clean(self) -> None:
        given = {name: str(value) for name, value in self.cleaned_data.items() if value is not None}
        if not self.errors and not (checked := ThresholdSerializer(data=given)).is_valid():
            for name, problems in checked.errors.items():
                self.add_error(name if name in self.fields else None, problems[0])
        elif not self.errors:
            self.threshold: Threshold = checked.validated_data


def filing_movements(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = queries.find_filing(reader, filing_id)
    show = Shown(asked) if (asked := request.GET.get("show")) in Shown.values else Shown.PAST
    prior, found = queries.prior_filing(reader, filing), comments.movements_on(reader, filing, show=show)
    has_rows = reader.can(Ability.READ_ROWS) and not filing.progress.expired_at

    def its_page(each: LineMovement) -> str:
        return reverse("movement" if has_rows else "movement-comments", args=[filing.pk, each.code])

    def figure(title: str, name: str, link: Callable[[LineMovement], str | None]) -> Column:
        return Column(title, name, "figure", link, on_page=lambda each: each.written(getattr(each, name)))

    def its_prior(each: LineMovement) -> str | None:
        return None if each.prior is None else reverse("line", args=[each.prior_filing.pk, each.code])

    columns = [
        Column("Schedule", "line.definition.schedule", is_shown=any(each.code for each in filing.form.schedules)),
        Column("Line", "line.label", link="line", on_page=lambda each: shortened(each.line.label, 70)),
        Column("Code", "code", "code"),
        figure(f"Prior: {prior and prior.period}", "prior", its_prior),
        figure(str(filing.period), "value", lambda each: each.line.get_absolute_url()),
        figure("Movement", "amount", its_page),
        Column("Percent", "percent", "figure", on_page=lambda each: _percentage(each.percent)),
        Column("State", "state", "status", its_page),
        Column("Comment", "comment.text"),
        Column("By", "comment.made_by", is_shown=False),
        Column("When", "comment.made_at", "time", is_shown=False),
    ]
    empty = (
        "Every movement past its threshold has a comment." if show == Shown.UNCOMMENTED else "No line moved this much."
    )
    context = {
        "filing": filing,
        "prior": prior,
        "show": show,
        "views": Shown.choices,
        "default": thresholds.default_for(filing.rounding),
        "symbol": money.symbol_of(filing.currency),
        "movements": Listing(request, "movements", "Movements", found, columns, empty=empty),
    }
    return render_page(request, "examination/movements.html", context, export_prefix=filing.export_prefix)


def _percentage(percent: Decimal | None) -> str:
    return "–" if percent is None else f"{'+' * (percent > 0)}{money.plain(percent, places=1, separators=True)}%"


def comment_context(movement: LineMovement | None, form: CommentForm | None = None, bars: str = "") -> dict[str, Any]:
    """Returns what examination/comments.html shows. `bars` goes into the suggested text."""
    if movement is None:
        return {}
    form = form or CommentForm(initial={"text": "" if movement.comment else f"{movement.summary} {bars}".strip()})
    closed = comment_actions.why_closed(movement)
    return {"moved": movement, "comments": comments.comments_on(movement), "comment_form": form, "closed": closed}


def movement_comments(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    reader = signed_in(request)
    line, form = queries.find_line(reader, filing_id, code), None
    if request.method == "POST":
        reader.require(Ability.COMMENT)
        if (form := CommentForm(request.POST)).is_valid():
            with refusals_shown_on(form):
                comment_actions.comment_on_movement(line, **form.cleaned_data, actor=reader)
                messages.success(request, f"Your comment on {shortened(line.label)} is saved.")
                is_done = not comments.count_uncommented([line.filing])[filing_id].lines
                query = {} if is_done else {"show": Shown.UNCOMMENTED}
                return redirect(reverse("filing-movements", args=[filing_id], query=query))
    context = {"line": line, **comment_context(comments.movement_on_line(reader, line), form)}
    return render(request, "examination/movement_comments.html", context)


def report_thresholds(request: HttpRequest, slug: str) -> HttpResponseBase:
    """Lists a report's thresholds, with a form for the one whose `schedule` or `line` the address names."""
    reader, report = signed_in(request), get_object_or_404(Report, slug=slug)
    stated = {each.scope: each for each in report.form.thresholds}
    scope = request.GET.get("schedule", ""), request.GET.get("line", "")
    unset = dict.fromkeys(Threshold.__struct_fields__, "") | {"schedule": scope[0], "line": scope[1]}
    initial = structs.asdict(stated[scope]) if scope in stated else unset
    form = ThresholdForm(report, request.POST or None, initial=initial)
    if request.method == "POST":
        reader.require(Ability.PREPARE_FILINGS)
    if form.is_valid():
        wanted = stated | {form.threshold.scope: form.threshold}
        if "remove" in request.POST:
            del wanted[form.threshold.scope]
        with refusals_shown_on(form):
            reason = form.cleaned_data.get("reason", "")
            defined = comment_actions.set_thresholds(report, thresholds=[*wanted.values()], reason=reason, actor=reader)
            if defined.proposal:
                messages.success(request, "Proposed. The thresholds stay as they are until a risk officer approves.")
                return redirect(defined.proposal)
            messages.success(request, "Saved. A draft takes up the thresholds when it is refreshed.")
            return redirect("thresholds", slug)

    def its_form(each: Threshold) -> str:
        return reverse("thresholds", args=[slug], query={"schedule": each.schedule, "line": each.line})

    columns = [
        Column("For", lambda each: each.applies_to[0].upper() + each.applies_to[1:], link=its_form),
        Column("More than (%)", "percent", "number"),
        Column(f"Least amount ({money.symbol_of(report.currency).strip()})", "amount", "number"),
        Column("Least count", "count", "number"),
        Column("Least ratio", "ratio", "number"),
    ]
    empty = "None is set, so a movement asks for a comment and does not block a signature."
    listing = Listing(request, "thresholds", "Thresholds", report.form.thresholds, columns, empty=empty)
    context = {"report": report, "thresholds": listing, "form": form, "is_set": scope in stated}
    return render_page(request, "examination/thresholds.html", context, export_prefix=slug)


urlpatterns = [
    path("filings/<int:filing_id>/movements", filing_movements, name="filing-movements"),
    path("filings/<int:filing_id>/lines/<str:code>/movement/comments", movement_comments, name="movement-comments"),
    path("reports/<slug:slug>/thresholds", report_thresholds, name="thresholds"),
]
