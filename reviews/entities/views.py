"""The pages of entities, and the one that proposes a parent."""

from datetime import date
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils import timezone

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import day_field, refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from reviews.entities import actions, queries, serializers
from reviews.entities.groups import Groups
from reviews.entities.models import Entity
from reviews.proposals.forms import ReasonForm
from reviews.proposals.views import proposal_form_page


class NewEntityForm(SerializerForm):
    serializer = serializers.NewEntitySerializer
    field_order = ["code"]


class EntityForm(SerializerForm):
    serializer = serializers.EntityDetailsSerializer


class DayForm(forms.Form):
    as_of = day_field(required=False, label="Parents as of")


class ParentForm(ReasonForm):
    field_order = ["parent", "as_of"]

    parent = forms.ChoiceField()
    as_of = form_field(serializers.NewParentSerializer, "as_of")

    def __init__(self, entity: Entity, *arguments: Any) -> None:
        super().__init__(*arguments)
        others = {each.code: str(each) for each in Entity.objects.exclude(pk=entity.pk).order_by("code")}
        self.fields["parent"] = forms.ChoiceField(choices={"": "None: it leaves its group"} | others, required=False)


def entity_list(request: HttpRequest) -> HttpResponseBase:
    reader, form = signed_in(request), NewEntityForm(request.POST or None)
    if request.method == "POST":
        reader.require(Ability.MANAGE_ENTITIES)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.save_entity(**form.cleaned_data, may_exist=False, actor=reader)[0])
    asked = DayForm(request.GET)
    day = (asked.is_valid() and asked.cleaned_data["as_of"]) or timezone.localdate()
    empty = "No entities yet. A filing adds its own, and a preparer can add one here."
    listing = _entities(request, "Entities", day, empty)
    return render_page(
        request, "entities/entities.html", {"entities": listing, "form": form, "day": day, "asked": asked}
    )


def entity(request: HttpRequest, entity_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.MANAGE_ENTITIES)
    shown = get_object_or_404(queries.visible_entities(reader), pk=entity_id)
    form = EntityForm(request.POST or None, initial=vars(shown))
    if form.is_valid():
        with refusals_shown_on(form):
            actions.save_entity(code=shown.code, **form.cleaned_data, actor=reader)
            messages.success(request, "Saved.")
            return redirect(shown)
    columns = [
        Column("As of", "as_of", "day"),
        Column("Parent", "parent", on_page=lambda change: change.parent or "None"),
        Column("Proposal", lambda change: str(change.proposal), link="proposal"),
        Column("State", "proposal.state", "status"),
        Column("Approved by", "proposal.approved_by"),
    ]
    changes, today = queries.parent_changes(reader, shown), timezone.localdate()
    context = {
        "entity": shown,
        "form": form,
        "parent": Entity.objects.filter(code=Groups.approved().parent_of(shown.code, today)).first(),
        "changes": Listing(request, "changes", "Changes of parent", changes, columns, empty="It has never had one."),
        "subsidiaries": _entities(request, "Subsidiaries today", today, "It has none.", under=shown.code),
    }
    return render_page(request, "entities/entity.html", context, export_prefix=shown.code)


def new_parent(request: HttpRequest, entity_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_ENTITIES)
    shown = get_object_or_404(queries.visible_entities(actor), pk=entity_id)
    form = ParentForm(shown, request.POST or None, request.FILES or None)
    lede = f"For {shown}. Once a risk officer approves it, the parent’s runs may read this entity’s."
    propose = partial(actions.propose_parent, entity=shown.code, actor=actor)
    return proposal_form_page(request, form, propose, shown, heading="Propose a change of parent", lede=lede)


def _entities(request: HttpRequest, caption: str, day: date, empty: str, under: str = "") -> Listing:
    """Lists the entities with their parents on a day, or only those that are `under` one parent."""
    entities, parents = (
        queries.visible_entities(signed_in(request)).in_bulk(field_name="code"),
        Groups.approved().on(day),
    )

    def parent_of(entity: Entity) -> Entity | None:
        return entities[change.parent] if (change := parents.get(entity.code)) else None

    columns = [
        Column("Code", "code", "code", link=""),
        Column("Name", "name"),
        Column("Regulator’s id", "regulator_id"),
        Column(
            "Parent",
            lambda each: parent.code if (parent := parent_of(each)) else "",
            "code",
            link=lambda each: parent.get_absolute_url() if (parent := parent_of(each)) else None,
            is_shown=not under,
        ),
        Column("Since", lambda each: change.as_of if (change := parents.get(each.code)) else None, "day"),
    ]
    rows = [each for each in entities.values() if not under or parent_of(each) == entities[under]]
    return Listing(request, "entities", caption, rows, columns, empty=empty)


urlpatterns = [
    path("entities", entity_list, name="entities"),
    path("entities/<int:entity_id>", entity, name="entity"),
    path("entities/<int:entity_id>/new-parent", new_parent, name="new-parent"),
]
