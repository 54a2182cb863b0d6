"""The pages of a filing's movements, and of one movement's comments."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.examination import comment_actions, comments
from reviews.examination.comment_api import NewMovementCommentSerializer
from reviews.examination.comments import LineMovement, Shown
from reviews.filings import queries, thresholds
from tieout_engine import money
from tieout_engine.text import shortened


class CommentForm(SerializerForm):
    serializer = NewMovementCommentSerializer
    edits = False
    shown_digest = forms.CharField(widget=forms.HiddenInput, required=False)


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
        figure(f"Prior: {prior.period}{prior.amended_note}" if prior else "Prior", "prior", its_prior),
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
        reader.require(Ability.EXPLAIN_MOVEMENTS)
        if (form := CommentForm(request.POST)).is_valid():
            with refusals_shown_on(form):
                comment_actions.comment_on_movement(line, **form.cleaned_data, actor=reader)
                messages.success(request, f"Your comment on {shortened(line.label)} is saved.")
                is_done = not comments.count_uncommented([line.filing])[filing_id].lines
                query = {} if is_done else {"show": Shown.UNCOMMENTED}
                return redirect(reverse("filing-movements", args=[filing_id], query=query))
    context = {"line": line, **comment_context(comments.movement_on_line(reader, line), form)}
    return render(request, "examination/movement_comments.html", context)


urlpatterns = [
    path("filings/<int:filing_id>/movements", filing_movements, name="filing-movements"),
    path("filings/<int:filing_id>/lines/<str:code>/movement/comments", movement_comments, name="movement-comments"),
]
