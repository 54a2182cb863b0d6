"""Makes a page's form from the API's serializer, as a ModelForm is made from a model.

An input is then declared once, with its label, help and limits. A form declares only what a person enters in another
way than a program does, such as a file or a choice among records.
"""

from typing import Any, ClassVar

from django import forms
from django.core.validators import RegexValidator
from rest_framework import serializers

from lineage_app.core.web.forms import LinesField, TypedAmountField, day_field
from lineage_app.core.web.serializers import AmountField, TextField


def form_field(serializer: type[serializers.Serializer[Any]], name: str, **options: Any) -> forms.Field:
    """Returns the form field for one field of a serializer. `options` override what the serializer says."""
    field = serializer().fields[name]
    may_be_empty = not field.required or field.allow_null or getattr(field, "allow_blank", False)
    is_needed = not (may_be_empty or isinstance(field, serializers.BooleanField))  # an unticked box is an answer
    initial = None if field.initial == "" else field.initial
    usual = {"label": field.label, "help_text": field.help_text or "", "initial": initial, "required": is_needed}
    options = usual | options
    match field:
        case AmountField():
            return TypedAmountField(**options)
        case serializers.CharField():
            patterns = [each for each in field.validators if isinstance(each, RegexValidator)]
            options.setdefault("widget", forms.Textarea({"rows": 3}) if isinstance(field, TextField) else None)
            return forms.CharField(max_length=field.max_length, validators=patterns, **options)
        case serializers.IntegerField():
            options.setdefault("min_value", field.min_value)
            return forms.IntegerField(max_value=field.max_value, **options)
        case serializers.BooleanField():
            return forms.BooleanField(**options)
        case serializers.DateField():
            return day_field(**options)
        case serializers.ChoiceField():
            unchosen = {"": field.style["placeholder"]} if field.allow_blank else {}
            return forms.ChoiceField(choices=unchosen | field.choices, **options)
        case serializers.ListField():
            return LinesField(max_items=field.max_length, max_length=None, **options)
    raise TypeError(f"No form field matches {serializer.__name__}.{name}. Declare one on the form.")


class SerializerForm(forms.Form):
    """Has a field for each input of `serializer` that the form does not declare itself."""

    serializer: ClassVar[type[serializers.Serializer[Any]]]

    def __init_subclass__(cls) -> None:
        if "serializer" not in vars(cls):
            return
        # Django's metaclass has collected the class's own fields by now, and adds those of its bases afterwards.
        inherited = {name for base in cls.__mro__[1:] for name in getattr(base, "declared_fields", ())}
        fields = {}
        for name, field in cls.serializer().fields.items():
            argument = str(field.source)
            if not field.read_only and argument not in inherited:
                fields[argument] = cls.declared_fields.get(argument) or form_field(cls.serializer, name)
        cls.declared_fields = fields | cls.declared_fields
