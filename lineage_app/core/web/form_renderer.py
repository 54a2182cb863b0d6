"""The FORM_RENDERER setting, which gives each field the hidden inputs that `kept_forms` and `stale` read."""

from django import forms
from django.forms.renderers import TemplatesSetting
from django.utils.html import format_html
from django.utils.safestring import SafeString

from lineage_app.core.web import kept_forms, stale


class BoundField(forms.BoundField):
    def __str__(self) -> SafeString:
        widget = self.field.widget
        if isinstance(widget, forms.PasswordInput) or widget.attrs.get("autocomplete") == "one-time-code":
            note = format_html('<input type="hidden" name="{}" value="{}">', kept_forms.SECRETS, self.html_name)
            return format_html("{}{}", super().__str__(), note)
        return format_html("{}{}", super().__str__(), stale.hidden_copy(self))


class Renderer(TemplatesSetting):
    bound_field_class = BoundField
