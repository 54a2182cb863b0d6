from decimal import Decimal

import pytest
from django import forms
from rest_framework import serializers

from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from lineage_app.core.web.serializers import AmountField, optional_text


class OrderSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    code = serializers.RegexField(r"^[A-Z]+\Z", max_length=3)
    owner = serializers.IntegerField()
    amount = AmountField(allow_null=True)
    days = serializers.IntegerField(min_value=1, max_value=9)
    note = optional_text()
    urgent = serializers.BooleanField(source="is_urgent")
    runs = serializers.ListField(max_length=2, default=list)


class OrderForm(SerializerForm):
    serializer = OrderSerializer
    owner = forms.ChoiceField(choices={"7": "A preparer"})


TYPED = {"code": "AB", "owner": "7", "amount": "(1,200.50)", "days": "9", "runs": "a\r\n\r\n b "}


def test_a_form_has_its_serializers_inputs_in_order_under_the_names_of_the_arguments():
    form = OrderForm(TYPED)
    assert form.is_valid()
    assert list(form.cleaned_data.items()) == [
        ("code", "AB"),
        ("owner", "7"),
        ("amount", Decimal("-1200.50")),
        ("days", 9),
        ("note", ""),
        ("is_urgent", False),
        ("runs", ["a", "b"]),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("code", ""),
        ("code", "ab"),
        ("code", "ABCD"),
        ("days", "0"),
        ("days", "10"),
        ("runs", "a\nb\nc"),
        ("owner", "8"),
    ],
)
def test_a_form_has_its_serializers_limits(name, text):
    assert list(OrderForm(TYPED | {name: text}).errors) == [name]


def test_an_input_that_no_form_field_matches_is_named():
    class Nested(serializers.Serializer):
        order = OrderSerializer()

    with pytest.raises(TypeError, match=r"Nested\.order"):
        form_field(Nested, "order")
