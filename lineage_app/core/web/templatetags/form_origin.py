"""The project's `{% csrf_token %}` tag."""

from django import template
from django.template.context import Context
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from lineage_app.core.web import origins

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: Context) -> str:
    """Takes the place of Django's tag, which every form has, and adds the form's origin to it."""
    token, request = CsrfTokenNode().render(context), getattr(context, "request", None)
    if not (request and request.user.is_authenticated):
        return token
    origin = origins.signed_origin(request)
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, origins.FIELD, origin)
